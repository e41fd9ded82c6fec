/* Running generated x86-64 code ahead, on a stack whose words are their own offsets. */
#include "runtime/lookahead.h"
#include "support/unit.h"

#include <stdlib.h>

enum { CODE = 0x10000, STACK = 0x20000, WORDS = 16, STEPS = 24, NOP = 0x90, TRAP = 0xcc };

struct process {
    uint8_t code[US_REMOTE_BLOCK_SIZE];
    uint8_t stack[WORDS * 8];
    size_t length;
    bool has_exited;
    struct us_remote_cache cache;
    struct us_remote remote;
    struct us_snapshot snapshot;
    struct us_regs regs;
};

static enum us_fetched fetch(void *context, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct process *process = context;
    if (process->has_exited || address != CODE || size != sizeof process->code)
        return process->has_exited ? US_FETCH_GONE : US_FETCH_UNMAPPED;
    memcpy(bytes, process->code, size);
    return US_FETCHED;
}

static struct process *create(void)
{
    struct process *process = calloc(1, sizeof *process);
    assert_non_null(process);
    memset(process->code, TRAP, sizeof process->code);
    for (size_t at = 0; at < sizeof process->stack; at += 8)
        process->stack[at] = (uint8_t)at;
    process->remote = (struct us_remote){fetch, process, &process->cache, .owner = 1};
    us_remote_begin(&process->remote, 1, 1, 100);
    process->snapshot =
        (struct us_snapshot){us_arch_by_name("x86_64", false),
                             .stack = {STACK, {process->stack, sizeof process->stack}}};
    process->regs.pc = CODE;
    us_regs_set(&process->regs, process->snapshot.arch->sp, STACK);
    return process;
}

static void emit(struct process *process, const char *bytes)
{
    memcpy(process->code + process->length, bytes, strlen(bytes));
    process->length += strlen(bytes);
}

static struct us_lookahead plan(struct process *process)
{
    return (struct us_lookahead){&process->snapshot, &process->remote, CODE,
                                 CODE + sizeof process->code, .steps = STEPS};
}

TEST(an_epilogue_is_never_left_halfway)
{
    for (size_t nops = 0; nops < (size_t)2 * STEPS; nops++) {
        struct process *process = create();
        emit(process, "\x5b\x5b"); /* pop %rbx twice: the arguments of a stub */
        memset(process->code + process->length, NOP, nops);
        process->length += nops;
        emit(process, "\x48\x83\xc4\x20\x5d\x90\x90\xc3"); /* add $32,%rsp; pop %rbp; ret */
        struct us_lookahead ahead = plan(process);
        if (us_look_ahead(&ahead, &process->regs) == US_AHEAD_LEFT)
            assert_int_equal(ahead.regs.pc, 16 + 32 + 8);
        else
            assert_int_equal(ahead.highest_sp, STACK + 16);
        free(process);
    }
}

TEST(a_loop_is_left_by_its_end_and_not_by_a_check)
{
    struct process *process = create();
    emit(process, "\x73\x05\x74\x02\xeb\xfa\xc3"); /* 1: jae 3f; je 2f; jmp 1b; 2: ret; 3: */
    struct us_lookahead ahead = plan(process);
    assert_int_equal(us_look_ahead(&ahead, &process->regs), US_AHEAD_LEFT);
    assert_int_equal(ahead.regs.value[process->snapshot.arch->sp], STACK + 8);
    free(process);
}

TEST(instructions_that_were_read_outlast_the_process)
{
    struct process *process = create();
    emit(process, "\x5d\xc3");
    for (uint64_t round = 1; round <= 2; round++) {
        us_remote_begin(&process->remote, round * 10, round * 10, 100);
        struct us_lookahead ahead = plan(process);
        ahead.found_at = 10;
        assert_int_equal(us_look_ahead(&ahead, &process->regs), US_AHEAD_LEFT);
        process->has_exited = true;
    }
    struct us_lookahead of_later_code = plan(process);
    of_later_code.found_at = 15;
    assert_int_equal(us_look_ahead(&of_later_code, &process->regs), US_AHEAD_UNDECIDED);
    free(process);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_epilogue_is_never_left_halfway),
        cmocka_unit_test(a_loop_is_left_by_its_end_and_not_by_a_check),
        cmocka_unit_test(instructions_that_were_read_outlast_the_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
