/* Every kind of unwind table, code, and a walk, over hostile bytes.
 *
 * The input is a byte for the architecture, a byte for the other region's kind, and then these
 * parts, each after a 16-bit length: registers, stack, code, .eh_frame, .eh_frame_hdr,
 * .debug_frame, .sframe and .ARM.exidx. */
#include "../support/full_walk.h"

enum { REGISTERS, STACK, TEXT, EH_FRAME, EH_FRAME_HDR, DEBUG_FRAME, SFRAME, EXIDX, PARTS };
enum { ARCHITECTURES = 14, SPAN = 0x1000, FRAMES = 64, SITES = 8 };

/* Each part is loaded at its number times SPAN, so that small numbers are good addresses. */
struct task {
    struct us_segment parts[PARTS];
    struct us_region regions[2];
};

static const struct us_region *find(void *context, uint64_t address)
{
    struct task *task = context;
    for (size_t i = 0; i < 2; i++)
        if (address >= task->regions[i].start && address < task->regions[i].end)
            return &task->regions[i];
    return NULL;
}

static struct us_bytes debug_frame(void *owner)
{
    struct task *task = owner;
    return task->parts[DEBUG_FRAME].bytes;
}

/* A copy of its own, so that the sanitizer sees a read past the end of a part. */
static struct us_bytes read_part(struct us_cursor *input)
{
    size_t size = us_read_u16(input);
    struct us_bytes bytes =
        us_read_bytes(input, size < us_cursor_left(input) ? size : us_cursor_left(input));
    if (!bytes.size)
        return (struct us_bytes){0};
    uint8_t *copy = malloc(bytes.size);
    if (!copy)
        abort();
    return (struct us_bytes){memcpy(copy, bytes.data, bytes.size), bytes.size};
}

static struct us_section section(const struct task *task, unsigned part)
{
    return (struct us_section){task->parts[part].address, task->parts[part].bytes};
}

static void walk_both_ways(const struct us_snapshot *snapshot)
{
    struct us_frame frames[2][FRAMES];
    struct us_stack stacks[2] = {{frames[0], .capacity = FRAMES}, {frames[1], .capacity = FRAMES}};
    struct us_unwinder *unwinder = us_unwinder_create();
    if (!unwinder)
        abort();
    us_unwind(unwinder, snapshot, &stacks[0]);
    test_full_walk(unwinder, snapshot, &stacks[1]);
    us_unwinder_destroy(unwinder);

    if (stacks[0].count != stacks[1].count || stacks[0].end != stacks[1].end)
        abort();
    for (size_t i = 0; i < stacks[0].count; i++)
        if (frames[0][i].ip != frames[1][i].ip || frames[0][i].via != frames[1][i].via)
            abort();
}

static void walk(struct task *task, const struct us_arch *arch)
{
    struct us_cursor values = us_cursor_over(task->parts[REGISTERS].bytes, false);
    struct us_regs regs = {.pc = TEXT * SPAN + (uint64_t)us_read_u8(&values)};
    for (unsigned i = 0; i < US_REG_COUNT && us_cursor_left(&values); i++)
        us_regs_set(&regs, i, us_read_u16(&values));
    us_regs_set(&regs, arch->sp, STACK * SPAN);
    struct us_space space = {find, task, .highest_address = PARTS * SPAN};
    walk_both_ways(
        &(struct us_snapshot){arch, &space, &regs, {STACK * SPAN, task->parts[STACK].bytes}});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct us_cursor input = us_cursor_over((struct us_bytes){data, size}, false);
    const struct us_arch *arch = us_arch_at(us_read_u8(&input) % ARCHITECTURES);
    enum us_region_kind other = US_REGION_NO_BINARY + us_read_u8(&input) % 5;
    struct task task;
    for (unsigned i = 0; i < PARTS; i++)
        task.parts[i] = (struct us_segment){i * SPAN, read_part(&input), i == TEXT};

    struct us_module module = {arch,
                               task.parts + TEXT,
                               PARTS - TEXT,
                               .entry = TEXT * SPAN,
                               .eh_frame = section(&task, EH_FRAME),
                               .eh_frame_hdr = section(&task, EH_FRAME_HDR),
                               .exidx = section(&task, EXIDX),
                               .sframe = section(&task, SFRAME),
                               .owner = &task,
                               .debug_frame = debug_frame};
    task.regions[0] = (struct us_region){TEXT * SPAN, (TEXT + 1) * SPAN, .module = &module};
    task.regions[1] = (struct us_region){(TEXT + 1) * SPAN, (TEXT + 2) * SPAN, .kind = other};

    /* A walk stops asking at the first source that answers. */
    for (unsigned i = 0; i < SITES; i++) {
        struct us_site site = {TEXT * SPAN + 6 * i, .exact = i & 1};
        struct us_rule rule;
        us_eh_frame_rule(&module, site, &rule);
        us_debug_frame_rule(&module, site, &rule);
        us_sframe_rule(&module, site, &rule);
        us_exidx_rule(&module, site, &rule);
    }
    walk(&task, arch);

    us_module_release(&module);
    for (unsigned i = 0; i < PARTS; i++)
        free((void *)task.parts[i].bytes.data);
    return 0;
}
