/* The walk over made-up stacks: the choice of rules, the checks, and every way to end. */
#include "support/frames.h"
#include "support/unit.h"

#include "base/error.h"
#include "unwind/unwinder.h"

enum { RDI = 5, RBX = 3, RBP = 6, X29 = 29, X30 = 30, R31 = 31 };
enum { ENTRY = 0x1100, OUTER = 0x1200, INNER = 0x1300, LEAF = 0x1400, STUB = 0x1500, SIZE = 0x100 };
enum { PC = TEST_BIAS + LEAF + 8, CALL = 0x40 };

struct expected {
    uint64_t ip;
    enum us_via via;
};

static void check_stack(const struct us_stack *stack, enum us_end end,
                        const struct expected *callers, size_t count)
{
    for (size_t i = 0; i < count && i + 1 < stack->count; i++) {
        assert_int_equal(stack->frames[i + 1].ip, callers[i].ip);
        assert_string_equal(us_via_name(stack->frames[i + 1].via), us_via_name(callers[i].via));
    }
    assert_string_equal(us_end_name(stack->end), us_end_name(end));
    assert_int_equal(stack->count, count + 1);
}

#define assert_callers(stack, end, ...)                                                            \
    do {                                                                                           \
        const struct expected callers[] = {__VA_ARGS__};                                           \
        check_stack(stack, end, callers, US_COUNT_OF(callers));                                    \
    } while (0)

static void assert_no_caller(const struct us_stack *stack, enum us_end end)
{
    check_stack(stack, end, NULL, 0);
}

static void describe(struct test_task *task, uint64_t start, struct us_bytes program)
{
    test_describe(task, start, SIZE, "", program);
}

/* Returns the return address in a function that claims to be outermost. */
static uint64_t add_outermost(struct test_task *task, uint64_t start)
{
    uint8_t program[] = {0x07, (uint8_t)test_return_column(task->arch)};
    describe(task, start, (struct us_bytes){program, sizeof program});
    return test_call(task, start + CALL);
}

static uint64_t add_entry(struct test_task *task)
{
    task->module.entry = ENTRY;
    return add_outermost(task, ENTRY);
}

/* On x86-64: LEAF has no frame, and is called by INNER with a frame of 32 bytes, called by ENTRY.
 */
static struct test_task *three_frames(void)
{
    struct test_task *task = test_task_create(&us_x86_64);
    describe(task, LEAF, TEST_BYTES(""));
    describe(task, INNER, TEST_BYTES("\x0e\x20"));
    test_stack_word(task, 0, test_call(task, INNER + CALL));
    test_stack_word(task, 32, add_entry(task));
    return task;
}

enum { IN_INNER = TEST_BIAS + INNER + CALL, IN_ENTRY = TEST_BIAS + ENTRY + CALL };

TEST(a_whole_stack_asks_for_one_region_and_no_symbols)
{
    struct test_task *task = three_frames();
    const struct us_stack *stack = test_walk(task, PC);
    assert_callers(stack, US_END_ROOT, {IN_INNER, US_VIA_CFI}, {IN_ENTRY, US_VIA_CFI});
    assert_true(stack->frames[0].exact && !stack->frames[1].exact);
    assert_int_equal(stack->frames[0].via, US_VIA_SAMPLE);
    assert_int_equal(stack->frames[1].stack_offset, 8);
    assert_int_equal(stack->frames[2].stack_offset, 40);
    assert_int_equal(task->finds, 1);
    assert_int_equal(task->hook_calls, 0);
    test_task_destroy(task);
}

TEST(a_failure_is_worked_out_once)
{
    struct test_task *task = test_task_create(&us_x86_64);
    assert_no_caller(test_walk(task, PC), US_END_NO_UNWIND_INFO);
    assert_int_not_equal(task->hook_calls, 0);
    task->hook_calls = 0;
    assert_no_caller(test_walk(task, PC), US_END_NO_UNWIND_INFO);
    assert_int_equal(task->hook_calls, 0);
    test_task_destroy(task);
}

TEST(a_full_cache_starts_again)
{
    enum { SITES = 150000, FAR = 0x100000 };
    struct test_task *task = three_frames();
    test_describe(task, FAR, SITES, "", TEST_BYTES(""));
    task->regions[0].end = TEST_BIAS + FAR + SITES;
    for (uint64_t i = 0; i < SITES; i++)
        assert_int_equal(test_walk(task, TEST_BIAS + FAR + i)->count, 3);
    assert_in_range(task->unwinder->cache.count, 1, SITES / 2);
    test_task_destroy(task);
}

TEST(a_short_dump_says_what_would_have_been_enough)
{
    struct test_task *task = three_frames();
    task->dump_size = 39;
    assert_callers(test_walk(task, PC), US_END_STACK_TRUNCATED, {IN_INNER, US_VIA_CFI});
    assert_int_equal(task->result.dump_needed, 40);
    task->dump_size = 40;
    assert_int_equal(test_walk(task, PC)->end, US_END_ROOT);
    assert_int_equal(task->result.dump_needed, 0);
    task->dump_size = 0;
    assert_no_caller(test_walk(task, PC), US_END_STACK_TRUNCATED);
    test_task_destroy(task);
}

TEST(the_depth_limit_is_reported_only_when_it_cuts)
{
    struct test_task *task = three_frames();
    task->result.capacity = 3;
    assert_int_equal(test_walk(task, PC)->end, US_END_ROOT);
    task->result.capacity = 2;
    assert_callers(test_walk(task, PC), US_END_DEPTH_LIMIT, {IN_INNER, US_VIA_CFI});
    test_task_destroy(task);
}

TEST(a_claim_to_be_outermost_and_a_zero_are_not_roots)
{
    struct test_task *task = three_frames();
    uint64_t impostor = add_outermost(task, OUTER);
    test_stack_word(task, 0, impostor);
    assert_callers(test_walk(task, PC), US_END_BAD_UNWIND_INFO, {impostor, US_VIA_CFI});
    test_stack_word(task, 0, 0);
    assert_no_caller(test_walk(task, PC), US_END_BAD_UNWIND_INFO);
    test_task_destroy(task);
}

TEST(a_thread_is_known_by_its_system_call)
{
    for (int described = 0; described <= 1; described++) {
        struct test_task *task = three_frames();
        uint64_t root = described ? add_outermost(task, OUTER) : test_call(task, OUTER + CALL);
        test_code(task, OUTER, TEST_BYTES("\xb8\x38\0\0\0\x0f\x05"));
        test_stack_word(task, 0, root);
        assert_callers(test_walk(task, PC), US_END_ROOT, {root, US_VIA_CFI});
        test_task_destroy(task);
    }
}

TEST(an_entry_point_without_tables_is_followed_through_its_jumps)
{
    struct test_task *task = test_task_create(&us_x86_64);
    describe(task, LEAF, TEST_BYTES(""));
    task->module.entry = ENTRY;
    test_code(task, ENTRY, TEST_BYTES("\x31\xed\xe9\x37\x01\0\0")); /* xor; jmp to the call */
    uint64_t root = test_call(task, OUTER + CALL);
    uint64_t neighbour = test_call(task, ENTRY + CALL);
    test_stack_word(task, 0, root);
    assert_callers(test_walk(task, PC), US_END_ROOT, {root, US_VIA_CFI});
    test_stack_word(task, 0, neighbour);
    assert_callers(test_walk(task, PC), US_END_NO_UNWIND_INFO, {neighbour, US_VIA_CFI});
    test_task_destroy(task);
}

TEST(a_function_that_never_returns_leads_only_to_a_root_just_above_it)
{
    struct test_task *task = three_frames();
    uint64_t starter = test_call(task, OUTER + CALL);
    test_stack_word(task, 0, starter);
    assert_callers(test_walk(task, PC), US_END_ROOT, {starter, US_VIA_CFI}, {IN_ENTRY, US_VIA_FP});
    test_stack_word(task, 16, test_call(task, STUB + CALL));
    assert_callers(test_walk(task, PC), US_END_NO_UNWIND_INFO, {starter, US_VIA_CFI});
    test_task_destroy(task);
}

/* powerpc's _start jumps to the C library with a zero link register. */
TEST(a_start_function_that_was_jumped_to_is_a_root)
{
    for (int proof = 0; proof <= 2; proof++) {
        struct test_task *task = test_task_create(&us_ppc64le);
        describe(task, LEAF, TEST_BYTES("\x0e\x20\x11\x41\x10"));
        if (proof == 1)
            task->symbol =
                (struct us_function){LEAF, SIZE, .name = "__libc_start_main@@GLIBC_2.34"};
        if (proof == 2) {
            test_stack_word(task, 160, 2);
            test_stack_word(task, 168, TEST_STACK + 0x800);
            test_stack_word(task, 176, TEST_STACK + 0x808);
        }
        assert_no_caller(test_walk(task, PC), proof ? US_END_ROOT : US_END_BAD_UNWIND_INFO);
        test_task_destroy(task);
    }
}

TEST(a_goroutine_ends_at_the_address_that_go_plants)
{
    struct test_task *task = three_frames();
    task->symbol = (struct us_function){OUTER, SIZE, .name = "runtime.goexit.abi0"};
    test_stack_word(task, 0, TEST_BIAS + OUTER + 1);
    assert_callers(test_walk(task, PC), US_END_ROOT, {TEST_BIAS + OUTER + 1, US_VIA_CFI});
    test_task_destroy(task);
}

TEST(an_unmapped_caller_is_kept_only_if_it_could_be_code)
{
    struct test_task *task = three_frames();
    test_stack_word(task, 0, 0x12345678);
    assert_callers(test_walk(task, PC), US_END_UNMAPPED, {0x12345678, US_VIA_CFI});
    assert_null(task->frames[1].region);
    test_stack_word(task, 0, 42);
    assert_no_caller(test_walk(task, PC), US_END_BAD_UNWIND_INFO);
    test_stack_word(task, 0, TEST_STACK + 64);
    assert_no_caller(test_walk(task, PC), US_END_BAD_UNWIND_INFO);
    assert_no_caller(test_walk(task, 0x12345678), US_END_UNMAPPED);
    test_task_destroy(task);
}

TEST(a_register_that_the_fast_walk_dropped_is_fetched_again)
{
    struct test_task *task = test_task_create(&us_x86_64);
    describe(task, LEAF, TEST_BYTES("\x0e\x10\x11\x03\x70"));
    describe(task, INNER, TEST_BYTES("\x0c\x03\x20"));
    test_stack_word(task, 0, TEST_STACK + 96);
    test_stack_word(task, 8, test_call(task, INNER + CALL));
    test_stack_word(task, 120, add_entry(task));
    assert_callers(test_walk(task, PC), US_END_ROOT, {IN_INNER, US_VIA_CFI},
                   {IN_ENTRY, US_VIA_CFI});
    assert_no_caller(test_walk(task, TEST_BIAS + INNER), US_END_UNKNOWN_REGISTER);
    test_task_destroy(task);
}

TEST(a_register_in_the_red_zone_is_lost_only_for_a_rule_that_needs_it)
{
    struct test_task *task = test_task_create(&us_x86_64);
    describe(task, LEAF, TEST_BYTES("\x11\x06\x70"));
    describe(task, INNER, TEST_BYTES("\x0c\x06\x10"));
    us_regs_set(&task->regs, RBP, TEST_STACK + 16);
    test_stack_word(task, 0, add_entry(task));
    test_stack_word(task, 24, IN_ENTRY);
    assert_callers(test_walk(task, PC), US_END_ROOT, {IN_ENTRY, US_VIA_CFI});
    test_stack_word(task, 0, test_call(task, INNER + CALL));
    assert_callers(test_walk(task, PC), US_END_UNKNOWN_REGISTER, {IN_INNER, US_VIA_CFI});
    test_task_destroy(task);
}

TEST(the_back_chain_stands_in_for_a_lost_frame_register)
{
    struct test_task *task = test_task_create(&us_ppc64le);
    describe(task, LEAF, TEST_BYTES("\x11\x1f\x78"));
    describe(task, INNER, TEST_BYTES("\x0c\x1f\x30\x11\x41\x10"));
    us_regs_set(&task->regs, R31, 7);
    us_regs_set(&task->regs, us_ppc64le.lr, test_call(task, INNER + CALL));
    test_stack_word(task, 0, TEST_STACK + 256);
    test_stack_word(task, 256 + 16, add_entry(task));
    assert_callers(test_walk(task, PC), US_END_ROOT, {IN_INNER, US_VIA_CFI}, {IN_ENTRY, US_VIA_FP});
    test_task_destroy(task);
}

TEST(vfork_keeps_its_return_address_in_a_register)
{
    struct test_task *task = test_task_create(&us_x86_64);
    describe(task, LEAF, TEST_BYTES("\x0e\x00\x09\x10\x05"));
    us_regs_set(&task->regs, RDI, add_entry(task));
    assert_callers(test_walk(task, PC), US_END_ROOT, {IN_ENTRY, US_VIA_CFI});
    test_task_destroy(task);
}

TEST(a_rule_that_goes_nowhere_ends_the_walk)
{
    const struct us_bytes programs[] = {
        TEST_BYTES("\x0e\x00\x09\x10\x03"), /* returns to itself */
        TEST_BYTES("\x13\x70\x09\x10\x03"), /* moves SP down */
    };
    for (size_t i = 0; i < US_COUNT_OF(programs); i++) {
        struct test_task *task = test_task_create(&us_x86_64);
        describe(task, LEAF, TEST_BYTES(""));
        describe(task, INNER, programs[i]);
        us_regs_set(&task->regs, RBX, IN_INNER);
        test_stack_word(task, 0, test_call(task, INNER + CALL));
        assert_callers(test_walk(task, PC), US_END_BAD_UNWIND_INFO, {IN_INNER, US_VIA_CFI});
        test_task_destroy(task);
    }
}

TEST(signatures_are_cleared_without_a_mask)
{
    struct test_task *task = test_task_create(&us_aarch64);
    describe(task, LEAF, TEST_BYTES("\x2d"));
    describe(task, INNER, TEST_BYTES("\x0e\x10\x11\x1e\x78"));
    us_regs_set(&task->regs, X30, test_call(task, INNER + CALL) | UINT64_C(0x007fff8000000000));
    test_stack_word(task, 8, add_entry(task) | UINT64_C(0x0042000000000000));
    assert_callers(test_walk(task, PC), US_END_ROOT, {IN_INNER, US_VIA_CFI},
                   {IN_ENTRY, US_VIA_CFI});
    test_task_destroy(task);
}

TEST(the_code_corrects_a_table_that_forgot_a_push)
{
    struct test_task *task = three_frames();
    test_code(task, LEAF + 8, TEST_BYTES("\x5b\xc3")); /* pop %rbx; ret */
    test_stack_word(task, 0, 0x12345678);
    test_stack_word(task, 8, IN_ENTRY);
    assert_callers(test_walk(task, PC), US_END_ROOT, {IN_ENTRY, US_VIA_CODE});
    test_task_destroy(task);
}

TEST(the_code_corrects_a_table_that_has_no_epilogue)
{
    struct test_task *task = test_task_create(&us_aarch64);
    describe(task, LEAF, TEST_BYTES("\x48\x0c\x1d\x10\x11\x1e\x78\x11\x1d\x70"));
    describe(task, INNER, TEST_BYTES("\x0c\x1d\x10\x11\x1e\x78\x11\x1d\x70"));
    /* stp x29, x30, [sp, #-16]!; mov x29, sp; ldp x29, x30, [sp], #16; ret */
    test_code(task, LEAF,
              TEST_BYTES("\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"));
    us_regs_set(&task->regs, X29, TEST_STACK);
    us_regs_set(&task->regs, X30, test_call(task, INNER + CALL));
    test_stack_word(task, 8, add_entry(task));
    assert_callers(test_walk(task, PC + 4), US_END_ROOT, {IN_INNER, US_VIA_CODE},
                   {IN_ENTRY, US_VIA_CFI});
    /* In the body the two agree, and the table gets the credit. */
    assert_callers(test_walk(task, PC), US_END_ROOT, {IN_ENTRY, US_VIA_CFI});
    test_task_destroy(task);
}

TEST(the_code_corrects_the_epilogue_of_a_realigned_frame)
{
    enum { R10 = 10 };
    struct test_task *task = test_task_create(&us_x86_64);
    describe(task, LEAF, TEST_BYTES("\x0c\x0a\x00\x10\x06\x02\x76\x00"));
    describe(task, INNER, TEST_BYTES("\x0c\x06\x10"));
    test_code(task, LEAF + 8, TEST_BYTES("\x49\x8d\x62\xf8\xc3")); /* lea -8(%r10), %rsp; ret */
    us_regs_set(&task->regs, R10, TEST_STACK + 32);
    us_regs_set(&task->regs, RBP, TEST_STACK + 64);
    test_stack_word(task, 24, test_call(task, INNER + CALL));
    test_stack_word(task, 72, add_entry(task));
    assert_callers(test_walk(task, PC), US_END_ROOT, {IN_INNER, US_VIA_CFI},
                   {IN_ENTRY, US_VIA_CFI});
    test_task_destroy(task);
}

TEST(the_code_corrects_a_resolver_whose_cfa_is_too_low)
{
    struct test_task *task = test_task_create(&us_aarch64);
    describe(task, LEAF, TEST_BYTES(""));
    describe(task, STUB, TEST_BYTES("\x9e\x08"));
    describe(task, INNER, TEST_BYTES("\x0e\x10\x11\x1e\x78"));
    /* ldp x17, x30, [sp], #16; br x16 */
    test_code(task, STUB + CALL, TEST_BYTES("\xf1\x7b\xc1\xa8\x00\x02\x1f\xd6"));
    us_regs_set(&task->regs, X30, test_call(task, STUB + CALL));
    test_stack_word(task, 8, test_call(task, INNER + CALL));
    test_stack_word(task, 24, add_entry(task));
    assert_callers(test_walk(task, PC), US_END_ROOT, {TEST_BIAS + STUB + CALL, US_VIA_CFI},
                   {IN_INNER, US_VIA_CODE}, {IN_ENTRY, US_VIA_CFI});
    test_task_destroy(task);
}

/* Lays an x86-64 signal frame, with its return address at `offset`. */
static void put_signal_frame(struct test_task *task, uint64_t offset, uint64_t sp, uint64_t pc)
{
    enum { SAVED_SP = 8 + 40 + 15 * 8 };
    test_code(task, STUB, TEST_BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"));
    test_stack_word(task, offset, TEST_BIAS + STUB);
    test_stack_word(task, offset + SAVED_SP, sp);
    test_stack_word(task, offset + SAVED_SP + 8, pc);
}

TEST(signals_nest_and_interrupt_first_instructions)
{
    enum { TRAMPOLINE = TEST_BIAS + STUB, FIRST = TEST_BIAS + LEAF };
    struct test_task *task = three_frames();
    put_signal_frame(task, 0, TEST_STACK + 1024, FIRST);
    put_signal_frame(task, 1024, TEST_STACK + 2048, FIRST);
    test_stack_word(task, 2048, IN_ENTRY);
    assert_callers(test_walk(task, PC), US_END_ROOT, {TRAMPOLINE, US_VIA_CFI},
                   {FIRST, US_VIA_SIGNAL}, {TRAMPOLINE, US_VIA_CFI}, {FIRST, US_VIA_SIGNAL},
                   {IN_ENTRY, US_VIA_CFI});
    assert_true(task->frames[1].trampoline && !task->frames[1].exact && task->frames[2].exact);
    test_task_destroy(task);
}

TEST(a_handler_on_its_own_stack_still_shows_what_it_interrupted)
{
    struct test_task *task = three_frames();
    put_signal_frame(task, 0, TEST_STACK - 0x100000, PC);
    assert_callers(test_walk(task, PC), US_END_STACK_TRUNCATED, {TEST_BIAS + STUB, US_VIA_CFI},
                   {PC, US_VIA_SIGNAL});
    assert_int_equal(task->result.dump_needed, 0);
    test_task_destroy(task);
}

TEST(a_signal_page_needs_no_contents)
{
    struct test_task *task = test_task_create(&us_arm);
    task->regions[1].kind = US_REGION_SIGNAL_PAGE;
    describe(task, LEAF, TEST_BYTES(""));
    add_entry(task);
    us_regs_set(&task->regs, us_arm.lr, TEST_OTHER);
    test_stack_word(task, 0, 0x5ac3c35a);
    test_stack_word(task, 32 + 13 * 4, TEST_STACK + 1024);
    test_stack_word(task, 32 + 15 * 4, TEST_BIAS + ENTRY);
    assert_callers(test_walk(task, PC), US_END_ROOT, {TEST_OTHER, US_VIA_CFI},
                   {TEST_BIAS + ENTRY, US_VIA_SIGNAL});
    assert_true(task->frames[1].trampoline);
    test_task_destroy(task);
}

/* On x86-64: two frames with frame pointers outside any binary, called by ENTRY. */
static struct test_task *foreign_frames(enum us_region_kind kind)
{
    struct test_task *task = test_task_create(&us_x86_64);
    task->regions[1].kind = kind;
    us_regs_set(&task->regs, RBP, TEST_STACK + 32);
    test_stack_word(task, 32, TEST_STACK + 96);
    test_stack_word(task, 40, TEST_OTHER + CALL);
    test_stack_word(task, 104, add_entry(task));
    return task;
}

TEST(frame_pointers_lead_through_code_that_we_cannot_see)
{
    static const struct {
        enum us_region_kind kind;
        enum us_end end, end_of_short_dump;
    } cases[] = {{US_REGION_ANONYMOUS, US_END_NO_UNWIND_INFO, US_END_STACK_TRUNCATED},
                 {US_REGION_NO_BINARY, US_END_NO_BINARY, US_END_NO_BINARY},
                 {US_REGION_WRONG_BINARY, US_END_WRONG_BINARY, US_END_WRONG_BINARY}};
    for (size_t i = 0; i < US_COUNT_OF(cases); i++) {
        struct test_task *task = foreign_frames(cases[i].kind);
        assert_callers(test_walk(task, TEST_OTHER), US_END_ROOT, {TEST_OTHER + CALL, US_VIA_FP},
                       {IN_ENTRY, US_VIA_FP});
        task->dump_size = 64;
        assert_int_equal(test_walk(task, TEST_OTHER)->end, cases[i].end_of_short_dump);
        us_regs_set(&task->regs, RBP, 5);
        assert_no_caller(test_walk(task, TEST_OTHER), cases[i].end);
        test_task_destroy(task);
    }
}

TEST(a_frame_pointer_must_pass_every_check)
{
    static const struct {
        uint64_t offset, value;
    } faults[] = {
        {104, 0x12345678},     /* not mapped */
        {104, IN_ENTRY + 16},  /* follows no call */
        {32, TEST_STACK + 32}, /* a loop */
        {32, TEST_STACK},      /* downwards */
    };
    for (size_t i = 0; i < US_COUNT_OF(faults); i++) {
        struct test_task *task = foreign_frames(US_REGION_ANONYMOUS);
        test_stack_word(task, 8, IN_ENTRY);
        test_stack_word(task, faults[i].offset, faults[i].value);
        assert_callers(test_walk(task, TEST_OTHER), US_END_NO_UNWIND_INFO,
                       {TEST_OTHER + CALL, US_VIA_FP});
        test_task_destroy(task);
    }
}

TEST(a_frame_pointer_of_an_outer_frame_is_not_taken_for_ours)
{
    struct test_task *task = foreign_frames(US_REGION_NO_BINARY);
    /* ENTRY calls OUTER, which is where the frame record belongs. */
    test_code(task, ENTRY + CALL - 5, TEST_BYTES("\xe8\xc0\0\0\0"));
    test_code(task, OUTER, TEST_BYTES("\x55\x48\x89\xe5\xff\xd0\x5d\xc3"));
    assert_callers(test_walk(task, TEST_OTHER), US_END_NO_BINARY, {TEST_OTHER + CALL, US_VIA_FP});
    /* A stub may lead anywhere. */
    test_code(task, ENTRY + 2 * CALL - 5, TEST_BYTES("\xe8\x80\x03\0\0"));
    test_code(task, STUB, TEST_BYTES("\xff\x25\0\0\1\0"));
    test_stack_word(task, 104, IN_ENTRY + CALL);
    assert_int_equal(test_walk(task, TEST_OTHER)->end, US_END_ROOT);
    test_task_destroy(task);
}

TEST(arm64_finds_sp_again_after_a_frame_record)
{
    struct test_task *task = test_task_create(&us_aarch64);
    describe(task, INNER, TEST_BYTES("\x0e\x40\x11\x1d\x40\x11\x1e\x48"));
    us_regs_set(&task->regs, X29, TEST_STACK);
    test_stack_word(task, 0, TEST_STACK + 128);
    test_stack_word(task, 8, test_call(task, INNER + CALL));
    test_stack_word(task, 136, add_entry(task));
    assert_callers(test_walk(task, TEST_OTHER), US_END_ROOT, {IN_INNER, US_VIA_FP},
                   {IN_ENTRY, US_VIA_CFI});
    assert_int_equal(task->frames[2].stack_offset, 192);
    test_task_destroy(task);
}

TEST(a_missing_binary_is_not_walked_past_another_return_address)
{
    struct test_task *task = foreign_frames(US_REGION_NO_BINARY);
    test_stack_word(task, 8, TEST_OTHER + 2 * CALL);
    assert_no_caller(test_walk(task, TEST_OTHER), US_END_NO_BINARY);
    task->regions[1].kind = US_REGION_ANONYMOUS;
    assert_int_equal(test_walk(task, TEST_OTHER)->end, US_END_ROOT);
    test_task_destroy(task);
}

TEST(the_link_register_gives_the_caller_of_a_leaf_that_we_cannot_see)
{
    struct test_task *task = test_task_create(&us_aarch64);
    task->regions[1].kind = US_REGION_NO_BINARY;
    describe(task, INNER, TEST_BYTES("\x0e\x10\x11\x1d\x70\x11\x1e\x78"));
    us_regs_set(&task->regs, X29, TEST_STACK);
    us_regs_set(&task->regs, X30, test_call(task, INNER + CALL));
    test_stack_word(task, 8, add_entry(task));
    assert_callers(test_walk(task, TEST_OTHER), US_END_ROOT, {IN_INNER, US_VIA_FP},
                   {IN_ENTRY, US_VIA_CFI});
    /* Within the missing binary, it may be the caller or stale. */
    us_regs_set(&task->regs, X30, TEST_OTHER + CALL);
    assert_no_caller(test_walk(task, TEST_OTHER), US_END_NO_BINARY);
    test_task_destroy(task);
}

TEST(a_return_into_a_missing_vdso_is_a_signal_frame)
{
    /* i386's plain and realtime frames, from the handler's return address. */
    static const uint64_t contexts[] = {8, 164};
    enum { SAVED_SP = 28, SAVED_PC = 56, TRAMPOLINE = TEST_OTHER + CALL };
    for (size_t i = 0; i < US_COUNT_OF(contexts); i++) {
        struct test_task *task = test_task_create(&us_i386);
        task->regions[1].kind = US_REGION_NO_VDSO;
        describe(task, LEAF, TEST_BYTES(""));
        test_stack_word(task, 1024, add_entry(task));
        test_stack_word(task, 0, TRAMPOLINE);
        assert_callers(test_walk(task, PC), US_END_NO_BINARY, {TRAMPOLINE, US_VIA_CFI});
        test_stack_word(task, contexts[i] + SAVED_SP, TEST_STACK + 1024);
        test_stack_word(task, contexts[i] + SAVED_PC, PC);
        assert_callers(test_walk(task, PC), US_END_ROOT, {TRAMPOLINE, US_VIA_CFI},
                       {PC, US_VIA_SIGNAL}, {IN_ENTRY, US_VIA_CFI});
        test_task_destroy(task);
    }
}

TEST(the_caller_of_a_missing_vdso_is_confirmed_by_its_own_rule)
{
    /* Saved by the vDSO, and then still in the link register as well. */
    for (int in_register = 0; in_register <= 1; in_register++) {
        struct test_task *task = test_task_create(&us_arm);
        task->regions[1].kind = US_REGION_NO_VDSO;
        describe(task, INNER, TEST_BYTES("\x0e\x10\x11\x0e\x7c"));
        us_regs_set(&task->regs, us_arm.lr, in_register ? IN_INNER : TEST_OTHER + CALL);
        test_stack_word(task, 20, test_call(task, INNER + CALL));
        test_stack_word(task, 36, add_entry(task));
        assert_callers(test_walk(task, TEST_OTHER), US_END_ROOT, {IN_INNER, US_VIA_FP},
                       {IN_ENTRY, US_VIA_CFI});
        assert_int_equal(task->frames[1].stack_offset, 24);
        test_stack_word(task, 36, 0);
        assert_no_caller(test_walk(task, TEST_OTHER), US_END_NO_BINARY);
        test_task_destroy(task);
    }
}

TEST(a_missing_vdso_gives_back_the_frame_pointer_that_it_saved)
{
    enum { EBP = 5 };
    struct test_task *task = test_task_create(&us_i386);
    task->regions[1].kind = US_REGION_NO_VDSO;
    describe(task, INNER, TEST_BYTES("\x0c\x05\x08"));
    us_regs_set(&task->regs, EBP, TEST_STACK); /* as sysenter leaves it */
    test_stack_word(task, 0, TEST_STACK + 64);
    test_stack_word(task, 12, test_call(task, INNER + CALL));
    test_stack_word(task, 68, add_entry(task));
    assert_callers(test_walk(task, TEST_OTHER), US_END_ROOT, {IN_INNER, US_VIA_FP},
                   {IN_ENTRY, US_VIA_CFI});
    test_task_destroy(task);
}

TEST(go_s_system_stack_does_not_lead_to_stale_frames)
{
    struct test_task *task = three_frames();
    uint64_t switcher = test_call(task, OUTER + CALL);
    task->symbol = (struct us_function){OUTER, SIZE, .name = "runtime.systemstack.abi0"};
    test_code(task, OUTER + CALL, TEST_BYTES("\xc3"));
    test_stack_word(task, 0, switcher);
    test_stack_word(task, 8, IN_ENTRY);
    assert_callers(test_walk(task, PC), US_END_STACK_TRUNCATED, {switcher, US_VIA_CFI});
    assert_int_equal(task->result.dump_needed, 0);
    test_task_destroy(task);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_stack_asks_for_one_region_and_no_symbols),
        cmocka_unit_test(a_failure_is_worked_out_once),
        cmocka_unit_test(a_full_cache_starts_again),
        cmocka_unit_test(a_short_dump_says_what_would_have_been_enough),
        cmocka_unit_test(the_depth_limit_is_reported_only_when_it_cuts),
        cmocka_unit_test(a_claim_to_be_outermost_and_a_zero_are_not_roots),
        cmocka_unit_test(a_thread_is_known_by_its_system_call),
        cmocka_unit_test(an_entry_point_without_tables_is_followed_through_its_jumps),
        cmocka_unit_test(a_function_that_never_returns_leads_only_to_a_root_just_above_it),
        cmocka_unit_test(a_start_function_that_was_jumped_to_is_a_root),
        cmocka_unit_test(a_goroutine_ends_at_the_address_that_go_plants),
        cmocka_unit_test(an_unmapped_caller_is_kept_only_if_it_could_be_code),
        cmocka_unit_test(a_register_that_the_fast_walk_dropped_is_fetched_again),
        cmocka_unit_test(a_register_in_the_red_zone_is_lost_only_for_a_rule_that_needs_it),
        cmocka_unit_test(the_back_chain_stands_in_for_a_lost_frame_register),
        cmocka_unit_test(vfork_keeps_its_return_address_in_a_register),
        cmocka_unit_test(a_rule_that_goes_nowhere_ends_the_walk),
        cmocka_unit_test(signatures_are_cleared_without_a_mask),
        cmocka_unit_test(the_code_corrects_a_table_that_forgot_a_push),
        cmocka_unit_test(the_code_corrects_a_table_that_has_no_epilogue),
        cmocka_unit_test(the_code_corrects_the_epilogue_of_a_realigned_frame),
        cmocka_unit_test(the_code_corrects_a_resolver_whose_cfa_is_too_low),
        cmocka_unit_test(signals_nest_and_interrupt_first_instructions),
        cmocka_unit_test(a_handler_on_its_own_stack_still_shows_what_it_interrupted),
        cmocka_unit_test(a_signal_page_needs_no_contents),
        cmocka_unit_test(frame_pointers_lead_through_code_that_we_cannot_see),
        cmocka_unit_test(a_frame_pointer_must_pass_every_check),
        cmocka_unit_test(a_frame_pointer_of_an_outer_frame_is_not_taken_for_ours),
        cmocka_unit_test(arm64_finds_sp_again_after_a_frame_record),
        cmocka_unit_test(a_missing_binary_is_not_walked_past_another_return_address),
        cmocka_unit_test(the_link_register_gives_the_caller_of_a_leaf_that_we_cannot_see),
        cmocka_unit_test(a_return_into_a_missing_vdso_is_a_signal_frame),
        cmocka_unit_test(the_caller_of_a_missing_vdso_is_confirmed_by_its_own_rule),
        cmocka_unit_test(a_missing_vdso_gives_back_the_frame_pointer_that_it_saved),
        cmocka_unit_test(go_s_system_stack_does_not_lead_to_stale_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
