/* The fast walk against the full one, and both against the truth, on random programs. */
#include "support/frames.h"
#include "support/full_walk.h"
#include "support/unit.h"

enum { FUNCTIONS = 24, SIZE = 0x100, CALL = 0x40, PROGRAMS = 20, STACKS = 60, MAX_DEPTH = 40 };
enum { PC, FP, OTHER, SAVED }; /* what a frame can save */

/* Offsets are from the caller's SP. */
struct function {
    uint64_t return_address;
    int32_t size;
    int base;             /* FP or OTHER holds the frame's address; or PC for neither */
    int32_t slots[SAVED]; /* zero for not saved */
};

struct program {
    struct test_task *task;
    uint8_t registers[SAVED];
    struct function functions[FUNCTIONS]; /* the first is the entry */
    uint64_t seed;
};

static unsigned below(struct program *program, unsigned limit)
{
    return (unsigned)(test_random(&program->seed) % limit);
}

static void describe(struct program *program, const struct function *function, uint64_t start)
{
    const struct us_arch *arch = program->task->arch;
    struct test_buffer cfi = {0};
    unsigned base = function->base == PC ? arch->sp : program->registers[function->base];
    if (below(program, 8)) {
        test_put(&cfi, 1, 0x12);
        test_put_uleb(&cfi, base);
    } else {
        test_put(&cfi, 1, 0x0f);
        test_put(&cfi, 1, function->size + arch->cfa_bias < 64 ? 2 : 3);
        test_put(&cfi, 1, 0x70 + base);
    }
    test_put_sleb(&cfi, function->size + arch->cfa_bias);
    for (int i = PC; i < SAVED; i++) {
        if (function->slots[i]) {
            test_put(&cfi, 1, 0x11);
            test_put_uleb(&cfi, program->registers[i]);
            test_put_sleb(&cfi, function->slots[i] - arch->cfa_bias);
        }
    }
    if (start == TEST_TEXT) {
        test_put(&cfi, 1, 0x07);
        test_put_uleb(&cfi, program->registers[PC]);
    }
    test_describe(program->task, start, SIZE, "", test_bytes(&cfi));
}

static void make_program(struct program *program, const struct us_arch *arch)
{
    uint64_t others = arch->callee_saved & ~(UINT64_C(1) << arch->fp);
    program->task = test_task_create(arch);
    program->task->module.entry = TEST_TEXT;
    program->registers[PC] = (uint8_t)test_return_column(arch);
    program->registers[FP] = arch->fp;
    program->registers[OTHER] = (uint8_t)__builtin_ctzll(others);
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        struct function *function = &program->functions[i];
        uint64_t start = TEST_TEXT + i * SIZE;
        function->return_address = test_call(program->task, start + CALL);
        function->size = 32 + 16 * (int32_t)below(program, 8);
        function->base = below(program, 3) ? PC : FP + (int)below(program, 2);
        for (int saved = PC; saved < SAVED; saved++) {
            bool saves = saved == PC || saved == function->base || below(program, 2);
            function->slots[saved] = saves ? -(saved + 1) * arch->word_size : 0;
        }
        describe(program, function, start);
    }
}

/* Runs `depth` calls from the entry, and returns the frames' addresses, innermost first. */
static void make_stack(struct program *program, unsigned depth, uint64_t *truth)
{
    struct test_task *task = program->task;
    const struct function *calls[MAX_DEPTH];
    unsigned allocas[MAX_DEPTH];
    uint64_t sp = 0;
    for (unsigned i = 0; i < depth; i++) {
        calls[i] = &program->functions[1 + below(program, FUNCTIONS - 1)];
        allocas[i] = calls[i]->base == PC ? 0 : 16 * below(program, 4);
        sp += (uint64_t)calls[i]->size + allocas[i];
    }
    uint64_t values[SAVED] = {program->functions[0].return_address};
    truth[depth] = values[PC];
    for (unsigned i = 0; i < depth; i++) {
        for (int saved = PC; saved < SAVED; saved++) {
            if (calls[i]->slots[saved]) {
                test_stack_word(task, sp + (uint64_t)calls[i]->slots[saved], values[saved]);
                values[saved] = below(program, 1000);
            }
        }
        sp -= (uint64_t)calls[i]->size;
        values[calls[i]->base] = TEST_STACK + sp;
        sp -= allocas[i];
        truth[depth - 1 - i] = values[PC] = calls[i]->return_address;
    }
    us_regs_set(&task->regs, program->registers[FP], values[FP]);
    us_regs_set(&task->regs, program->registers[OTHER], values[OTHER]);
    task->dump_size = TEST_STACK_SIZE;
}

static uint64_t misleading_word(struct program *program)
{
    switch (below(program, 6)) {
    case 0:
        return program->functions[below(program, FUNCTIONS)].return_address;
    case 1:
        return TEST_STACK + 8 * below(program, 256);
    case 2:
        return TEST_OTHER + below(program, 16);
    case 3:
        return TEST_BIAS + TEST_TEXT + below(program, 5) * TEST_TEXT_SIZE / 4;
    case 4:
        return 0;
    default:
        return test_random(&program->seed);
    }
}

static void damage(struct program *program)
{
    struct test_task *task = program->task;
    for (unsigned i = below(program, 40); i > 0; i--)
        test_stack_word(task, below(program, 256) * task->arch->word_size,
                        misleading_word(program));
    if (!below(program, 4))
        task->dump_size = below(program, 2048);
    if (!below(program, 4))
        task->regs.known &= ~(UINT64_C(1) << program->registers[FP + below(program, 2)]);
}

static enum us_end walk_both_ways(struct test_task *task, uint64_t pc)
{
    static struct us_frame frames[US_MAX_FRAMES];
    struct us_stack full = {frames, .capacity = task->result.capacity};
    struct us_memory dump = {TEST_STACK, {task->stack, task->dump_size}};
    task->regs.pc = pc;
    test_full_walk(task->unwinder,
                   &(struct us_snapshot){task->arch, &task->space, &task->regs, dump}, &full);
    const struct us_stack *fast = test_walk(task, pc);
    assert_int_equal(fast->count, full.count);
    assert_int_equal(fast->end, full.end);
    assert_int_equal(fast->dump_needed, full.dump_needed);
    for (size_t i = 0; i < full.count; i++) {
        assert_int_equal(fast->frames[i].ip, frames[i].ip);
        assert_int_equal(fast->frames[i].via, frames[i].via);
        assert_int_equal(fast->frames[i].stack_offset, frames[i].stack_offset);
        assert_ptr_equal(fast->frames[i].region, frames[i].region);
    }
    return full.end;
}

/* Returns a bit for each end that came up. */
static unsigned check_program(struct program *program)
{
    unsigned ends = 0;
    for (unsigned i = 0; i < STACKS; i++) {
        uint64_t truth[MAX_DEPTH + 1];
        unsigned depth = 1 + below(program, MAX_DEPTH);
        make_stack(program, depth, truth);
        assert_int_equal(walk_both_ways(program->task, truth[0]), US_END_ROOT);
        assert_int_equal(program->task->result.count, depth + 1);
        for (unsigned frame = 0; frame <= depth; frame++)
            assert_int_equal(program->task->frames[frame].ip, truth[frame]);
        damage(program);
        ends |= 1U << walk_both_ways(program->task, truth[0]);
    }
    return ends;
}

TEST(the_fast_walk_agrees_with_the_full_one)
{
    const unsigned expected = 1U << US_END_ROOT | 1U << US_END_UNMAPPED |
                              1U << US_END_STACK_TRUNCATED | 1U << US_END_UNKNOWN_REGISTER |
                              1U << US_END_NO_UNWIND_INFO | 1U << US_END_BAD_UNWIND_INFO;
    unsigned ends = 0;
    struct program program = {.seed = 1};
    for (size_t arch = 0; us_arch_at(arch); arch++) {
        for (unsigned i = 0; i < PROGRAMS; i++) {
            make_program(&program, us_arch_at(arch));
            ends |= check_program(&program);
            test_task_destroy(program.task);
        }
    }
    assert_int_equal(ends, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fast_walk_agrees_with_the_full_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
