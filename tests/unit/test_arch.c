#include "support/unit.h"

#include "arch/arch.h"
#include "base/error.h"

#include <elf.h>

#define BIT(n) (UINT64_C(1) << (n))
#define BYTES(...)                                                                                 \
    ((struct us_bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})})

/* Registers whose value is `base` plus their bit. */
static bool import(const struct us_arch *kernel, const struct us_arch *task, uint64_t mask,
                   uint64_t base, uint64_t user_ip, struct us_regs *regs)
{
    uint64_t values[64];
    uint32_t count = 0;
    for (unsigned bit = 0; bit < 64; bit++)
        if (mask >> bit & 1)
            values[count++] = base + bit;
    struct us_perf_regs recorded = {
        US_ABI_64, mask, {(const uint8_t *)values, count, US_HOST_BIG_ENDIAN}};
    return us_arch_import_regs(kernel, task, &recorded, user_ip, regs);
}

TEST(every_descriptor_is_found_by_its_name_and_its_elf_header)
{
    size_t count = 0;
    for (const struct us_arch *arch; (arch = us_arch_at(count)); count++) {
        assert_ptr_equal(us_arch_by_name(arch->name, arch->big_endian), arch);
        assert_ptr_equal(us_arch_by_elf(arch->elf_machine, arch->word_size == 8, arch->big_endian),
                         arch);
    }
    assert_int_equal(count, 14);
}

TEST(the_names_of_uname_are_understood)
{
    assert_ptr_equal(us_arch_by_name("i686", false), &us_i386);
    assert_ptr_equal(us_arch_by_name("armv7l", false), &us_arm);
    assert_ptr_equal(us_arch_by_name("arm64", false), &us_aarch64);
    assert_ptr_equal(us_arch_by_name("ppc64", false), &us_ppc64le);
}

TEST(near_relatives_are_not_mistaken_for_supported_cpus)
{
    assert_null(us_arch_by_name("aarch64_be", true));
    assert_null(us_arch_by_name("armv7b", true));
    assert_null(us_arch_by_name("s390", true));
    assert_null(us_arch_by_name("riscv32", false));
    assert_null(us_arch_by_name(NULL, false));
    assert_null(us_arch_by_elf(EM_X86_64, false, false));
    assert_null(us_arch_of_task(&us_s390x, US_ABI_32));
}

TEST(a_distinctive_mask_names_the_kernel)
{
    assert_ptr_equal(us_arch_by_register_mask(0xff0fff, false), &us_x86_64);
    assert_ptr_equal(us_arch_by_register_mask(0x1ffffffff, false), &us_aarch64);
    assert_ptr_equal(us_arch_by_register_mask(0x4001ffffffff, false), &us_aarch64);
    assert_ptr_equal(us_arch_by_register_mask(0x1fffffffffff, false), &us_ppc64le);
    assert_ptr_equal(us_arch_by_register_mask(0x1fffffffffff, true), &us_ppc64);
    assert_ptr_equal(us_arch_by_register_mask(0x3ffffffff, true), &us_s390x);
    assert_null(us_arch_by_register_mask(0xffff, false)); /* perf's mask for both arm and i386 */
    assert_null(us_arch_by_register_mask(0xffffffff, false)); /* riscv64, loongarch64 and MIPS */
    assert_null(us_arch_by_register_mask(0, false));
}

TEST(the_abi_word_chooses_within_a_family)
{
    assert_ptr_equal(us_arch_of_task(&us_x86_64, US_ABI_32), &us_i386);
    assert_ptr_equal(us_arch_of_task(&us_ppc64, US_ABI_32), &us_ppc);
    assert_ptr_equal(us_arch_of_task(&us_arm, US_ABI_64), &us_aarch64);
    assert_ptr_equal(us_arch_of_task(&us_aarch64, US_ABI_NONE), &us_aarch64);
}

TEST(the_recorders_masks_give_what_the_unwinder_needs)
{
    const struct us_arch *arch;
    for (size_t i = 0; (arch = us_arch_at(i)); i++) {
        struct us_regs regs;
        const struct us_sampling *sampling = &arch->sampling;
        uint64_t mask = sampling->user_mask | sampling->optional_mask;
        assert_true(import(arch, arch, mask, 0x100, 0, &regs));
        assert_int_equal(regs.known & arch->callee_saved, arch->callee_saved);
        assert_true(us_regs_has(&regs, arch->sp));
        assert_true(arch->lr == US_REG_NONE || us_regs_has(&regs, arch->lr));
        assert_int_equal(sampling->leaf_mask & ~mask, 0);
        for (unsigned bit = 0; bit < 64; bit++)
            if ((mask | sampling->extended_mask) >> bit & 1)
                assert_non_null(us_arch_register_name(arch, bit));
        assert_null(us_arch_register_name(arch, 64));
    }
}

TEST(x86_registers_take_the_numbers_of_the_task)
{
    struct us_regs regs;
    assert_true(import(&us_x86_64, &us_x86_64, 0xff0fff, 0x100, 0, &regs));
    assert_int_equal(regs.pc, 0x108);
    assert_int_equal(regs.value[3], 0x101); /* rbx */
    assert_int_equal(regs.value[15], 0x117);
    assert_true(import(&us_x86_64, &us_i386, 0xff0fff, 0x100, 0, &regs));
    assert_int_equal(regs.known, 0xff);
    assert_int_equal(regs.value[4], 0x107); /* esp */
    assert_int_equal(regs.value[5], 0x106); /* ebp */
}

TEST(what_an_nmi_could_not_read_is_unknown)
{
    struct us_regs regs;
    uint64_t rbx_all_ones = UINT64_MAX - 1;
    (void)import(&us_x86_64, &us_x86_64, BIT(1), rbx_all_ones, 0, &regs);
    assert_int_equal(regs.known, 0);
    (void)import(&us_x86_64, &us_x86_64, BIT(1), rbx_all_ones, 0x1000, &regs);
    assert_int_equal(regs.known, BIT(3));
}

TEST(upper_halves_of_a_32_bit_task_are_dropped)
{
    struct us_regs regs;
    assert_true(import(&us_ppc64, &us_ppc, 0x1fffffffffff, 0xffffffff00000100, 0, &regs));
    assert_int_equal(regs.pc, 0x120);
    assert_int_equal(regs.value[us_ppc.sp], 0x101);
    assert_int_equal(regs.value[us_ppc.lr], 0x124);
}

TEST(a_64_bit_task_under_a_32_bit_name_has_the_64_bit_layout)
{
    struct us_regs regs;
    assert_true(import(&us_arm, &us_aarch64, 0x1ffffffff, 0x100, 0, &regs));
    assert_int_equal(regs.pc, 0x120);
    assert_int_equal(regs.value[us_aarch64.sp], 0x11f);
}

TEST(without_its_register_the_pc_is_the_samples_ip)
{
    struct us_regs regs;
    assert_false(import(&us_aarch64, &us_aarch64, BIT(30), 0x100, 0, &regs));
    assert_int_equal(regs.known, BIT(30));
    assert_true(import(&us_aarch64, &us_aarch64, BIT(30), 0x100, 0x4000, &regs));
    assert_int_equal(regs.pc, 0x4000);
}

/* Where the rule finds the PC from SP; -1 when there is no trampoline. */
static int saved_pc(const struct us_arch *arch, struct us_bytes code, size_t offset)
{
    struct us_rule rule = {0};
    return arch->signal_rule(arch, code, offset, &rule) ? rule.pc.offset : -1;
}

TEST(a_trampoline_is_known_at_each_instruction_and_nowhere_else)
{
    struct us_bytes code = BYTES(0x90, 0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80, 0x90);
    const int expected[] = {-1, 60, 56, -1, -1, -1, -1, 56, -1, 56, -1, -1};
    for (size_t offset = 0; offset < US_COUNT_OF(expected); offset++)
        assert_int_equal(saved_pc(&us_i386, code, offset), expected[offset]);
    code.size = 8;
    assert_int_equal(saved_pc(&us_i386, code, 1), -1);
}

TEST(a_function_right_after_a_trampoline_is_not_part_of_it)
{
    struct us_bytes code = BYTES(0xb8, 15, 0, 0, 0, 0x0f, 0x05, 0x55);
    assert_int_equal(saved_pc(&us_x86_64, code, 5), 168);
    assert_int_equal(saved_pc(&us_x86_64, code, 7), -1);
}

TEST(a_powerpc_trampoline_moves_sp_as_it_goes)
{
    struct us_bytes code = BYTES(0x38, 0x21, 0, 0x80, 0x38, 0, 0, 172, 0x44, 0, 0, 2);
    assert_int_equal(saved_pc(&us_ppc64, code, 0), 352);
    assert_int_equal(saved_pc(&us_ppc64, code, 4), 224);
    assert_int_equal(saved_pc(&us_ppc64le, code, 0), -1);
}

TEST(an_arm_signal_frame_is_known_by_its_contents)
{
    uint8_t bytes[256] = {0xff, 0xff};
    struct us_memory stack = {0x1000, {bytes, sizeof bytes}};
    struct us_rule rule = {0};
    assert_false(us_arm.signal_page_rule(&us_arm, &stack, 0x1000, &rule));
    bytes[0] = bytes[128] = 14;
    bytes[1] = 0;
    assert_false(us_arm.signal_page_rule(&us_arm, &stack, 0x1000, &rule));
    assert_false(us_arm.signal_page_rule(&us_arm, &stack, 0x2000, &rule));
    memcpy(bytes, (uint8_t[]){0x5a, 0xc3, 0xc3, 0x5a}, 4);
    assert_true(us_arm.signal_page_rule(&us_arm, &stack, 0x1000, &rule));
    assert_int_equal(rule.pc.offset, 32 + 4 * 15);
}

TEST(a_saved_vector_register_is_not_taken_for_lr)
{
    assert_int_equal(us_ppc64le.dwarf_register(65), us_ppc64le.lr);
    assert_int_equal(us_ppc64le.dwarf_register(108), US_REG_NONE);
}

TEST(only_clone_marks_a_threads_entry)
{
    assert_true(us_x86_64.follows_clone(&us_x86_64, BYTES(0xb8, 56, 0, 0, 0, 0x0f, 0x05, 0x90), 8));
    assert_false(
        us_x86_64.follows_clone(&us_x86_64, BYTES(0xb8, 57, 0, 0, 0, 0x0f, 0x05, 0x90), 8));
    assert_false(
        us_x86_64.follows_clone(&us_x86_64, BYTES(0xb8, 56, 0, 0, 0, 0x90, 0x90, 0x90), 8));
    assert_false(us_x86_64.follows_clone(&us_x86_64, BYTES(0xb8, 56, 0, 0, 0, 0x0f, 0x05), 5));
}

TEST(each_kind_of_signal_frame_has_a_rule_of_its_own)
{
    const struct us_arch *arch;
    for (size_t i = 0; (arch = us_arch_at(i)); i++) {
        struct us_rule rules[3] = {0};
        bool has_two = arch->word_size == 4 || arch == &us_s390x;
        assert_true(arch->signal_frame_rule(arch, 0, &rules[0]) && rules[0].signal_frame);
        assert_int_equal(arch->signal_frame_rule(arch, 1, &rules[1]), has_two);
        assert_false(arch->signal_frame_rule(arch, 2, &rules[2]));
        assert_int_not_equal(rules[0].pc.offset, rules[1].pc.offset);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_descriptor_is_found_by_its_name_and_its_elf_header),
        cmocka_unit_test(the_names_of_uname_are_understood),
        cmocka_unit_test(near_relatives_are_not_mistaken_for_supported_cpus),
        cmocka_unit_test(a_distinctive_mask_names_the_kernel),
        cmocka_unit_test(the_abi_word_chooses_within_a_family),
        cmocka_unit_test(the_recorders_masks_give_what_the_unwinder_needs),
        cmocka_unit_test(x86_registers_take_the_numbers_of_the_task),
        cmocka_unit_test(what_an_nmi_could_not_read_is_unknown),
        cmocka_unit_test(upper_halves_of_a_32_bit_task_are_dropped),
        cmocka_unit_test(a_64_bit_task_under_a_32_bit_name_has_the_64_bit_layout),
        cmocka_unit_test(without_its_register_the_pc_is_the_samples_ip),
        cmocka_unit_test(a_trampoline_is_known_at_each_instruction_and_nowhere_else),
        cmocka_unit_test(a_function_right_after_a_trampoline_is_not_part_of_it),
        cmocka_unit_test(a_powerpc_trampoline_moves_sp_as_it_goes),
        cmocka_unit_test(an_arm_signal_frame_is_known_by_its_contents),
        cmocka_unit_test(a_saved_vector_register_is_not_taken_for_lr),
        cmocka_unit_test(only_clone_marks_a_threads_entry),
        cmocka_unit_test(each_kind_of_signal_frame_has_a_rule_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
