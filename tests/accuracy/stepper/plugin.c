/* A qemu-user plugin that follows a program instruction by instruction, and samples the first visit
 * of each PC together with its true call stack. ../stepping.py runs it and reads what it leaves in
 * the working folder: `samples`, `maps` and `trampolines`. It knows nothing about any CPU. */
#include "../program/marks.h"
#include "register_log.h"
#include "shadow.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Version 1 of qemu's plugin interface, for which Debian ships no header. */
#define EXPORTED __attribute__((visibility("default")))
struct block;
struct instruction;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id,
                                          void (*)(uint64_t, unsigned, int64_t, uint64_t));
struct instruction *qemu_plugin_tb_get_insn(const struct block *, size_t index);
size_t qemu_plugin_insn_size(const struct instruction *);
uint64_t qemu_plugin_insn_vaddr(const struct instruction *);
void *qemu_plugin_insn_haddr(const struct instruction *);
uint64_t qemu_plugin_start_code(void);
uint64_t qemu_plugin_end_code(void);
EXPORTED int qemu_plugin_version = 1;

enum { MAX_NESTING = 3, MAX_SAMPLES = 1 << 16, MAX_DUMP = 60000, PAGE_BYTES = 4096 };
enum { SMALLEST_SIGNAL_FRAME = 256, STEPS_BETWEEN_SIGNALS = 211, STEPS_BEFORE_NESTING = 61 };

/* Indexes into the logged numbers; `link` is -1 where calls push. From the command line. */
static struct {
    int sp, link, spare_link, word;
} cpu;

/* Also from the command line. */
static struct {
    int from_entry; /* follow calls from the program's entry point; else from MARK_START */
    int jumps;      /* how many non-local jumps the program makes; -1 for any number */
} plan;

struct site {
    uint64_t pc, size;
    bool in_program; /* and not in a library */
    bool visited[MAX_NESTING];
};

struct sample {
    uint64_t depth, dump_size;
    uint64_t numbers[LOGGED_NUMBERS];
    uint64_t truth[MAX_DEPTH * MAX_NESTING];
    uint8_t dump[];
};

static struct context {
    struct shadow shadow;
    uint64_t entry_sp;
    size_t first_sample;
} contexts[MAX_NESTING];

static struct sample *samples[MAX_SAMPLES];
static size_t sample_count, nesting, non_local_jumps;
static uintptr_t guest_base;
static uint64_t stack_end, trampoline, steps[MAX_NESTING];
static bool stepping, sampling, interrupting, signal_sent;
static _Atomic int lone_thread = -1;

static const void *guest(uint64_t address)
{
    return (const void *)(guest_base + (uintptr_t)address);
}

static FILE *open_or_abort(const char *path, const char *mode)
{
    FILE *file = fopen(path, mode);
    if (!file)
        abort();
    return file;
}

/* qemu's own maps, in guest addresses. The program maps nothing once it is being stepped. */
static void save_maps(uint64_t sp)
{
    FILE *maps = open_or_abort("/proc/self/maps", "r"), *copy = open_or_abort("maps", "w");
    for (char line[4352], *rest; fgets(line, sizeof line, maps);) {
        uint64_t start = strtoull(line, &rest, 16) - guest_base;
        uint64_t end = strtoull(rest + 1, &rest, 16) - guest_base;
        fprintf(copy, "%" PRIx64 " %" PRIx64 "%s", start, end, rest);
        if (start <= sp && sp < end)
            stack_end = end;
    }
    fclose(maps);
    if (fclose(copy))
        abort();
}

static void save_samples(void)
{
    FILE *file = open_or_abort("samples", "w");
    for (size_t i = 0; i < sample_count; i++) {
        const struct sample *sample = samples[i];
        fwrite(sample, offsetof(struct sample, truth) + sample->depth * 8, 1, file);
        fwrite(sample->dump, sample->dump_size, 1, file);
    }
    FILE *page = open_or_abort("trampolines", "w");
    if (trampoline)
        fwrite(guest(trampoline & -(uint64_t)PAGE_BYTES), PAGE_BYTES, 1, page);
    if (ferror(file) || fclose(file) || fclose(page))
        abort();
}

static void append_stack(struct sample *sample, const struct shadow *shadow)
{
    sample->truth[sample->depth++] = shadow->last.pc;
    for (size_t i = shadow->depth; i--;)
        sample->truth[sample->depth++] = shadow->open[i].return_address;
}

static void take_sample(const uint64_t *numbers, uint64_t sp)
{
    uint64_t size = stack_end - sp < MAX_DUMP ? stack_end - sp : MAX_DUMP;
    struct sample *sample = calloc(1, sizeof *sample + size);
    if (!sample || sample_count == MAX_SAMPLES)
        abort();
    sample->dump_size = size;
    memcpy(sample->numbers, numbers, sizeof sample->numbers);
    memcpy(sample->dump, guest(sp), size);
    append_stack(sample, &contexts[nesting].shadow);
    samples[sample_count++] = sample;
}

static unsigned pushed_by_call(void)
{
    return cpu.link < 0 ? (unsigned)cpu.word : 0;
}

static struct moment moment_of(const struct site *site, const uint64_t *numbers)
{
    struct moment now = {site->pc, site->size, numbers[cpu.sp], 0, 0};
    if (cpu.link < 0)
        memcpy(&now.link, guest(now.sp), (size_t)cpu.word);
    else
        now.link = numbers[cpu.link] & ~UINT64_C(1);
    if (cpu.spare_link >= 0)
        now.spare_link = numbers[cpu.spare_link] & ~UINT64_C(1);
    return now;
}

/* No instruction jumps, links and takes as much stack as a signal frame. */
static bool enters_handler(struct moment last, struct moment now)
{
    return signal_sent || (now.pc != last.pc + last.size && now.link != last.link &&
                           now.sp + SMALLEST_SIGNAL_FRAME < last.sp);
}

static void enter_handler(struct moment now)
{
    if (++nesting == MAX_NESTING)
        abort();
    contexts[nesting] = (struct context){{.last = now}, now.sp, sample_count};
    shadow_call(&contexts[nesting].shadow,
                (struct call){now.link, now.sp + pushed_by_call(), .first_sample = sample_count});
    trampoline = now.link;
}

/* The interrupted PC is first seen when the program goes on from it. Only then are the stacks of
 * the handler's samples completed. */
static void advance(struct moment now)
{
    const struct context *handler = &contexts[nesting];
    bool resumes = nesting && now.sp > handler->entry_sp + SMALLEST_SIGNAL_FRAME;
    nesting -= resumes;
    struct shadow *shadow = &contexts[nesting].shadow;
    size_t kept = sample_count;
    non_local_jumps += shadow_advance(shadow, now, pushed_by_call(), &kept) && sampling;
    while (sample_count > kept)
        free(samples[--sample_count]);
    for (size_t i = handler->first_sample; resumes && i < sample_count; i++)
        append_stack(samples[i], shadow);
}

static void start_stepping(void)
{
    stepping = true;
    plan.from_entry = false;
    register_log_start();
}

static void on_instruction(unsigned thread, void *data)
{
    struct site *site = data;
    if (!stepping) {
        if (plan.from_entry && site->in_program)
            start_stepping();
        return;
    }
    if (lone_thread >= 0 && (int)thread != lone_thread)
        abort(); /* its registers are in the log too */
    uint64_t numbers[LOGGED_NUMBERS] = {0};
    register_log_read(numbers);
    if (register_log_in_delay_slot()) { /* it is part of its branch, as for an interrupt */
        struct moment *branch = &contexts[nesting].shadow.last;
        branch->size = site->pc + site->size - branch->pc;
        return;
    }
    struct moment now = moment_of(site, numbers);
    if (sampling && !stack_end)
        save_maps(now.sp);

    bool entered = enters_handler(contexts[nesting].shadow.last, now);
    if (entered)
        enter_handler(now);
    else
        advance(now);
    if (!sampling)
        return;
    if ((entered || !site->visited[nesting]) && (nesting || contexts[0].shadow.depth))
        take_sample(numbers, now.sp);
    site->visited[nesting] = true;

    /* qemu passes the signal on to the guest after this instruction. */
    unsigned period = nesting ? STEPS_BEFORE_NESTING : STEPS_BETWEEN_SIGNALS;
    signal_sent = interrupting && nesting + 1 < MAX_NESTING && ++steps[nesting] % period == 0;
    if (signal_sent)
        raise(nesting ? SIGUSR2 : SIGUSR1);
}

static void on_translation(uint64_t id, struct block *block)
{
    (void)id;
    static bool muted;
    if (!muted)
        register_log_mute();
    muted = true;
    const struct instruction *instruction = qemu_plugin_tb_get_insn(block, 0);
    struct site *site = calloc(1, sizeof *site);
    if (!site)
        abort();
    site->pc = qemu_plugin_insn_vaddr(instruction);
    site->size = qemu_plugin_insn_size(instruction);
    if (!site->size) /* qemu 7.2 does not say for LoongArch */
        site->size = 4;
    site->in_program = site->pc >= qemu_plugin_start_code() && site->pc < qemu_plugin_end_code();
    if (!stepping && qemu_plugin_insn_haddr(instruction))
        guest_base = (uintptr_t)qemu_plugin_insn_haddr(instruction) - (uintptr_t)site->pc;
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_instruction, 0, site);
}

static void stop_stepping(void)
{
    stepping = false;
    register_log_mute();
}

static void on_system_call(uint64_t id, unsigned thread, int64_t number, uint64_t argument)
{
    (void)id, (void)number;
    while (lone_thread >= 0 && (int)thread != lone_thread)
        pause();
    if (argument == MARK_ALONE) {
        lone_thread = (int)thread;
    } else if (argument == MARK_START) {
        sampling = true;
        if (!stepping)
            start_stepping();
    } else if (argument == MARK_INTERRUPT || argument == MARK_QUIET) {
        interrupting = argument == MARK_INTERRUPT;
    } else if (argument == MARK_STOP) {
        /* Any other count means that something was taken for a call or a return by mistake. */
        if (nesting || (plan.jumps >= 0 && non_local_jumps != (size_t)plan.jumps))
            abort();
        stop_stepping();
        save_samples();
    }
}

/* Takes sp=N, link=N, spare_link=N, word=N, from_entry=N and jumps=N, in this order. */
EXPORTED int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
    (void)info;
    int *const settings[] = {&cpu.sp,   &cpu.link,        &cpu.spare_link,
                             &cpu.word, &plan.from_entry, &plan.jumps};
    if (argc != sizeof settings / sizeof *settings)
        return 1;
    for (int i = 0; i < argc; i++)
        *settings[i] = (int)strtol(strchr(argv[i], '=') + 1, NULL, 10);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(id, on_system_call);
    return pthread_atfork(NULL, NULL, stop_stepping);
}
