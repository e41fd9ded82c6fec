#include "support/unit.h"

#include "base/error.h"

#include <elf.h>
#include <stdbool.h>
#include <string.h>
#include <unspool/unwind.h>

enum { BIAS = 0x10000, STACK = 0x7000, PERF_FP = 29, PERF_LR, PERF_SP, PERF_PC };

/* An arm64 program without tables: _start calls a leaf. The test expects a little-endian host. */
struct program {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    uint32_t start[2], leaf[2];
};

#define AT(member) (BIAS + offsetof(struct program, member))

static struct program make_program(void)
{
    return (struct program){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                   .e_machine = EM_AARCH64,
                   .e_entry = offsetof(struct program, start),
                   .e_phoff = sizeof(Elf64_Ehdr),
                   .e_phnum = 1},
        .segment = {.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_filesz = sizeof(struct program)},
        .start = {0x94000002 /* bl leaf */, 0xd4200000 /* brk */},
        .leaf = {0x91000400 /* add x0, x0, 1 */, 0xd65f03c0 /* ret */}};
}

static int create(void **state)
{
    struct unspool_unwinder_options options = {sizeof options, "aarch64"};
    *state = unspool_unwinder_create(&options, NULL);
    return !*state;
}

static int destroy(void **state)
{
    unspool_unwinder_destroy(*state);
    return 0;
}

static enum unspool_status add(void **state, const void *image, size_t size, uint64_t bias)
{
    struct unspool_module module = {sizeof module, image, size, bias};
    struct unspool_error error = {0};
    enum unspool_status status = unspool_unwinder_add(*state, &module, &error);
    assert_int_equal(error.status, status);
    assert_int_equal(status == UNSPOOL_OK, !error.message[0]);
    return status;
}

static size_t unwind_leaf(void **state, struct unspool_unwound_frame *frames, size_t capacity,
                          enum unspool_end *end)
{
    static const uint64_t words[4];
    struct unspool_regs regs = {UINT64_C(7) << PERF_LR,
                                {[PERF_LR] = AT(start[1]), STACK, AT(leaf)}};
    return unspool_unwind(*state, &regs, &(struct unspool_memory){STACK, words, sizeof words},
                          frames, capacity, end);
}

TEST(a_foreign_program_unwinds_from_its_image)
{
    struct program program = make_program();
    struct unspool_unwound_frame frames[4];
    enum unspool_end end;
    assert_int_equal(add(state, &program, sizeof program, BIAS + 0x1000), UNSPOOL_OK);
    assert_int_equal(add(state, &program, sizeof program, BIAS), UNSPOOL_OK);
    assert_int_equal(unwind_leaf(state, frames, 4, &end), 2);
    assert_string_equal(unspool_end_name(end), "root");
    assert_int_equal(frames[0].ip - frames[0].back, AT(leaf));
    assert_int_equal(frames[1].ip - frames[1].back, AT(start[1]) - 1);
    assert_string_equal(unspool_via_name((enum unspool_via)frames[1].via), "code");

    unspool_unwinder_clear(*state);
    assert_int_equal(unwind_leaf(state, frames, 4, &end), 1);
    assert_int_equal(end, UNSPOOL_END_UNMAPPED);
}

TEST(no_more_frames_are_stored_than_fit)
{
    struct program program = make_program();
    struct unspool_unwound_frame frames[2] = {[1].ip = 42};
    enum unspool_end end;
    assert_int_equal(add(state, &program, sizeof program, BIAS), UNSPOOL_OK);
    assert_int_equal(unwind_leaf(state, frames, 1, &end), 1);
    assert_int_equal(end, UNSPOOL_END_DEPTH_LIMIT);
    assert_int_equal(frames[1].ip, 42);
    assert_int_equal(unwind_leaf(state, NULL, 0, NULL), 0);
}

TEST(registers_without_a_pc_give_no_frame)
{
    struct unspool_unwound_frame frames[2];
    enum unspool_end end;
    assert_int_equal(unspool_unwind(*state, &(struct unspool_regs){0}, &(struct unspool_memory){0},
                                    frames, 2, &end),
                     0);
    assert_int_equal(end, UNSPOOL_END_UNKNOWN_REGISTER);
}

TEST(a_bad_module_is_refused_and_changes_nothing)
{
    struct program good = make_program();
    struct program bad = good;
    assert_int_equal(add(state, &good, sizeof good, BIAS), UNSPOOL_OK);
    assert_int_equal(add(state, &good, sizeof good, BIAS + 4), UNSPOOL_ERROR_USAGE);
    for (size_t size = 0; size < sizeof good; size++)
        assert_int_equal(add(state, &good, size, 0), UNSPOOL_ERROR_FORMAT);
    bad.header.e_phnum = 1025;
    assert_int_equal(add(state, &bad, sizeof bad, 0), UNSPOOL_ERROR_LIMIT);
    bad = good;
    bad.header.e_machine = EM_RISCV;
    assert_int_equal(add(state, &bad, sizeof bad, 0), UNSPOOL_ERROR_FORMAT);
    assert_int_equal(unspool_unwinder_add(*state, NULL, NULL), UNSPOOL_ERROR_FORMAT);
    struct unspool_unwound_frame frames[4];
    assert_int_equal(unwind_leaf(state, frames, 4, NULL), 2);
}

TEST(only_the_hosts_unwinder_loads_this_process)
{
    struct unspool_unwinder_options options = {sizeof options, "ppc"};
    struct unspool_unwinder *foreign = unspool_unwinder_create(&options, NULL);
    assert_int_equal(unspool_unwinder_load_self(foreign, NULL), UNSPOOL_ERROR_USAGE);
    unspool_unwinder_destroy(foreign);
}

static bool accepts(const void *options)
{
    struct unspool_error error;
    struct unspool_unwinder *unwinder = unspool_unwinder_create(options, &error);
    bool accepted = unwinder;
    unspool_unwinder_destroy(unwinder);
    assert_true(accepted || error.status == UNSPOOL_ERROR_USAGE);
    return accepted;
}

TEST(options_of_older_and_newer_programs_work_unless_they_ask_too_much)
{
    struct {
        struct unspool_unwinder_options known;
        uint64_t later;
    } options = {{sizeof(size_t), "vax"}, 0};
    assert_true(accepts(&options));
    options.known.size = sizeof options;
    assert_false(accepts(&options));
    options.known.arch = "s390x";
    assert_true(accepts(&options));
    options.later = 1;
    assert_false(accepts(&options));
    options.known.size = 0;
    assert_false(accepts(&options));
}

TEST(values_of_later_releases_have_a_name)
{
    assert_string_equal(unspool_via_name(UNSPOOL_VIA_RUNTIME + 1), "unknown");
    assert_string_equal(unspool_end_name(UNSPOOL_END_OVERLOAD + 1), "unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_foreign_program_unwinds_from_its_image, create, destroy),
        cmocka_unit_test_setup_teardown(no_more_frames_are_stored_than_fit, create, destroy),
        cmocka_unit_test_setup_teardown(registers_without_a_pc_give_no_frame, create, destroy),
        cmocka_unit_test_setup_teardown(a_bad_module_is_refused_and_changes_nothing, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(only_the_hosts_unwinder_loads_this_process, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(
            options_of_older_and_newer_programs_work_unless_they_ask_too_much, create, destroy),
        cmocka_unit_test_setup_teardown(values_of_later_releases_have_a_name, create, destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
