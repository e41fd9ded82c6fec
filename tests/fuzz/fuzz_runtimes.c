/* Reads a sample of a process that the input describes: the symbols of its runtime, its registers,
 * and its memory, which then changes or goes away while the sample is read again. */
#include "runtime/cpython/cpython.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/stored.h"
#include "runtime/v8/v8.h"
#include "unwind/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Offsets in memory are 16 bits wide, and count from BASE. The stack is the last part. */
enum { BASE = 0x10000, SIZE = 0x4000, BINARY = 0x3c00, STACK = 0x3d00 };
enum { MOST_EXPORTS = 48, FRAMES = 64, NATIVE_FRAMES = 4, FETCHES = 2000 };

struct process {
    uint8_t memory[SIZE];
    bool gone;
    struct us_region generated, binary;
    const struct us_runtime *runtime;
    struct us_reading reading;
};

static enum us_fetched fetch(void *context, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct process *process = context;
    if (process->gone || address - BASE >= SIZE || size > SIZE - (address - BASE))
        return process->gone ? US_FETCH_GONE : US_FETCH_UNMAPPED;
    memcpy(bytes, process->memory + (address - BASE), size);
    return US_FETCHED;
}

static const struct us_region *find(void *context, uint64_t address)
{
    const struct process *process = context;
    return address - BASE < BINARY  ? &process->generated
           : address - BASE < STACK ? &process->binary
                                    : NULL;
}

static enum us_guidance ask(void *context, const struct us_guide_step *step)
{
    struct process *process = context;
    return process->runtime->step(&process->reading, step);
}

static void unwind(struct process *process, const struct us_regs *regs)
{
    struct us_reading *reading = &process->reading;
    struct us_unwinder *unwinder = us_unwinder_create();
    struct us_guide guide = {ask, .context = process};
    us_unwinder_set_guide(unwinder, &guide);
    us_unwind(unwinder, &(struct us_snapshot){reading->arch, &reading->space, regs, reading->dump},
              &reading->stack);
    us_unwinder_destroy(unwinder);
}

static const char *file_of(const struct us_frame *frame)
{
    return frame->ip % 2 ? "/_greenlet.so" : "";
}

static void make_native_stack(struct process *process, uint64_t pc)
{
    struct us_stack *stack = &process->reading.stack;
    for (uint32_t i = 0; i < NATIVE_FRAMES; i++)
        stack->frames[i] = (struct us_frame){i == 1 ? pc : BASE + STACK - 1, &process->binary,
                                             .exact = !i, .stack_offset = i * 0x80};
    stack->count = NATIVE_FRAMES;
    stack->end = US_END_ROOT;
}

/* Whatever was read must be fit to store. */
static void check_result(const struct process *process)
{
    const struct us_reading *reading = &process->reading;
    struct us_encoder encoder = {0};
    struct us_stored_frames stored;
    us_encode_stored_frames(&encoder, process->runtime->language, reading->gap,
                            reading->frames.items, reading->frames.count, reading->is_own,
                            reading->stack.count);
    if (!us_parse_stored_frames(us_encoded(&encoder), false, reading->stack.count, &stored))
        abort();
    us_encoder_free(&encoder);
    for (size_t i = 0; i < reading->frames.count; i++) {
        const struct us_runtime_function *function = reading->frames.items[i].function;
        if (strlen(function->name) >= US_MAX_RUNTIME_TEXT ||
            strlen(function->file) >= US_MAX_RUNTIME_TEXT)
            abort();
    }
}

static void read_sample(struct process *process, const struct us_regs *regs)
{
    struct us_reading *reading = &process->reading;
    struct us_frame frames[FRAMES];
    bool is_own[FRAMES];
    us_remote_begin(reading->remote, reading->remote->now + 2, reading->remote->now + 2, FETCHES);
    reading->guided.count = reading->frames.count = 0;
    reading->gap = US_GAP_NONE;
    reading->stack = (struct us_stack){frames, .capacity = FRAMES};
    if (process->runtime->step)
        unwind(process, regs);
    else
        make_native_stack(process, regs->pc);
    for (size_t i = 0; i < reading->stack.count; i++)
        is_own[i] = frames[i].region == &process->binary;
    reading->is_own = is_own;
    process->runtime->describe(reading);
    check_result(process);
    reading->stack.frames = NULL;
    reading->is_own = NULL;
}

static bool recognize(struct process *process, struct us_cursor *input)
{
    struct us_export items[MOST_EXPORTS];
    struct us_exports exports = {.items = items};
    for (const char *name; exports.count < MOST_EXPORTS && *(name = us_read_string(input));) {
        size_t offset = us_read_u16(input) % SIZE, size = us_read_u16(input) % (SIZE - offset);
        items[exports.count++] =
            (struct us_export){name, BASE + offset, size, {process->memory + offset, size}};
    }
    /* Stretches of memory; the rest is zeros. */
    while (us_cursor_left(input)) {
        size_t offset = us_read_u16(input) % SIZE;
        struct us_bytes bytes = us_read_bytes(input, us_read_u8(input));
        if (bytes.size && bytes.size <= SIZE - offset)
            memcpy(process->memory + offset, bytes.data, bytes.size);
    }
    enum us_gap gap = US_GAP_NONE;
    return process->runtime->recognize(&exports, process->reading.arch, process->reading.layout,
                                       &gap) &&
           !gap;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct us_runtime *const runtimes[] = {&us_cpython, &us_hotspot, &us_v8};
    static struct us_remote_cache cache;
    static uint64_t runs;
    struct us_cursor input = us_cursor_over((struct us_bytes){data, size}, false);
    struct process process = {.generated = {BASE, BASE + BINARY, .kind = US_REGION_ANONYMOUS},
                              .binary = {BASE + BINARY, BASE + STACK, .kind = US_REGION_NO_BINARY},
                              .runtime = runtimes[us_read_u8(&input) % US_COUNT_OF(runtimes)]};
    const struct us_arch *arch = &us_x86_64;
    struct us_regs regs = {.pc = BASE + us_read_u16(&input)};
    us_regs_set(&regs, arch->sp, BASE + STACK);
    us_regs_set(&regs, arch->fp, BASE + us_read_u16(&input));
    size_t changed = us_read_u16(&input) % SIZE;
    struct us_remote remote = {fetch, &process, &cache, .owner = ++runs};
    struct us_notebook notebook = {0};
    process.reading =
        (struct us_reading){arch,
                            calloc(1, process.runtime->layout_size),
                            &remote,
                            &notebook,
                            .can_capture = true,
                            .file_of = file_of,
                            .space = {find, &process, .highest_address = BASE + SIZE},
                            .dump = {BASE + STACK, {process.memory + STACK, SIZE - STACK}}};
    struct us_reading *reading = &process.reading;
    if (recognize(&process, &input)) {
        uint8_t *capture = NULL;
        remote.fetches_left = FETCHES;
        if (process.runtime->capture_still)
            reading->captured.data = capture = process.runtime->capture_still(
                reading->layout, &remote, BASE + SIZE, &reading->captured.size);
        read_sample(&process, &regs);
        process.memory[changed] ^= 1;
        read_sample(&process, &regs);
        process.gone = true;
        read_sample(&process, &regs);
        free(capture);
    }
    us_notebook_clear(&notebook);
    us_vec_free(&reading->guided);
    us_vec_free(&reading->frames);
    free(reading->layout);
    return 0;
}
