/* Code reading on small functions, with no symbols and no tables. Each line holds an instruction,
 * the rule at it, and for a call the rule at its return address. */
#include "support/listing.h"
#include "support/unit.h"

TEST(thumb_prologue_and_epilogue_are_exact_at_every_instruction)
{
    static const struct test_line lines[] = {
        {"b530", "push {r4, r5, lr}", "sp+0 lr", NULL},
        {"ed2d8b04", "vpush {d8-d9}", "sp+12 [-4]", NULL},
        {"b085", "sub sp, #20", "sp+28 [-4]", NULL},
        {"4798", "blx r3", "sp+48 [-4]", "sp+48 [-4]"},
        {"b005", "add sp, #20", "sp+48 [-4]", NULL},
        {"ecbd8b04", "vpop {d8-d9}", "sp+28 [-4]", NULL},
        {"e8bd4030", "pop.w {r4, r5, lr}", "sp+12 [-4]", NULL},
        {"4770", "bx lr", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(thumb_spilled_arguments_lie_above_the_return_address)
{
    static const struct test_line lines[] = {
        {"b40c", "push {r2, r3}", "sp+0 lr", NULL},
        {"b510", "push {r4, lr}", "sp+8 lr", NULL},
        {"4780", "blx r0", "sp+16 [-12]", "sp+16 [-12]"},
        {"e8bd4010", "pop.w {r4, lr}", "sp+16 [-12]", NULL},
        {"b002", "add sp, #8", "sp+8 lr", NULL},
        {"4770", "bx lr", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(thumb_it_block_returns_as_a_whole_or_not_at_all)
{
    static const struct test_line lines[] = {
        {"b510", "push {r4, lr}", "sp+0 lr", NULL},
        {"b082", "sub sp, #8", "sp+8 [-4]", NULL},
        {"2800", "cmp r0, #0", "sp+16 [-4]", NULL},
        {"bf04", "itt eq", "sp+16 [-4]", NULL},
        {"b002", "addeq sp, #8", "sp+16 [-4]", NULL},
        {"bd10", "popeq {r4, pc}", "sp+8 [-4]", NULL},
        {"4798", "blx r3", "sp+16 [-4]", "sp+16 [-4]"},
        {"de00", "udf #0", NULL, NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(thumb_alloca_goes_by_the_frame_pointer)
{
    static const struct test_line lines[] = {
        {"b590", "push {r4, r7, lr}", "sp+0 lr", NULL},
        {"af01", "add r7, sp, #4", "sp+12 [-4]", NULL},
        {"ebad0d00", "sub.w sp, sp, r0", "fp+8 [-4]", NULL},
        {"4798", "blx r3", "fp+8 [-4]", "fp+8 [-4]"},
        {"2800", "cmp r0, #0", "fp+8 [-4]", NULL},
        {"bf02", "ittt eq", "fp+8 [-4]", NULL},
        {"1f3c", "subeq r4, r7, #4", "fp+8 [-4]", NULL},
        {"46a5", "moveq sp, r4", "r4+12 [-4]", NULL},
        {"bd90", "popeq {r4, r7, pc}", "sp+12 [-4]", NULL},
        {"4790", "blx r2", "fp+8 [-4]", "fp+8 [-4]"},
        {"de00", "udf #0", NULL, NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(alloca_on_another_path_counts_in_a_function_that_never_returns)
{
    static const struct test_line lines[] = {
        {"b580", "push {r7, lr}", "sp+0 lr", NULL},
        {"466f", "mov r7, sp", "sp+8 [-4]", NULL},
        {"b908", "cbnz r0, 2f", "fp+8 [-4]", NULL},
        {"4798", "1: blx r3", "fp+8 [-4]", "fp+8 [-4]"},
        {"e7fd", "b 1b", "fp+8 [-4]", NULL},
        {"ebad0d00", "2: sub.w sp, sp, r0", "fp+8 [-4]", NULL},
        {"e7fa", "b 1b", "fp+8 [-4]", NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(a_call_that_never_returns_does_not_lead_into_the_next_function)
{
    static const struct test_line lines[] = {
        {"b508", "push {r3, lr}", "sp+0 lr", NULL},
        {"4780", "blx r0", "sp+8 [-4]", "sp+8 [-4]"},
        {"b570", "push {r4, r5, r6, lr}", "sp+0 lr", NULL},
        {"bd70", "pop {r4, r5, r6, pc}", "sp+16 [-4]", NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(constants_that_look_like_code_are_not_run)
{
    static const struct test_line lines[] = {
        {"b508", "push {r3, lr}", "sp+0 lr", NULL},
        {"4801", "ldr r0, 1f", "sp+8 [-4]", NULL},
        {"4788", "blx r1", "sp+8 [-4]", "sp+8 [-4]"},
        {"bf00", "nop", NULL, NULL},
        {"bdf0", "1: .short 0xbdf0", NULL, NULL},
        {"b40f", ".short 0xb40f", NULL, NULL},
        {"b510", "push {r4, lr}", "sp+0 lr", NULL},
        {"4788", "2: blx r1", "sp+8 [-4]", "sp+8 [-4]"},
        {"e7fd", "b 2b", "sp+8 [-4]", NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(a_constant_that_looks_like_a_load_makes_no_constant_of_code)
{
    static const struct test_line lines[] = {
        {"4800", "ldr r0, 1f", "sp+0 lr", NULL},    {"4770", "bx lr", "sp+0 lr", NULL},
        {"4801", "1: .short 0x4801", NULL, NULL},   {"0005", ".short 0x0005", NULL, NULL},
        {"b510", "push {r4, lr}", "sp+0 lr", NULL}, {"4788", "blx r1", "sp+8 [-4]", "sp+8 [-4]"},
        {"e7fe", "2: b 2b", "sp+8 [-4]", NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(thumb_tail_callee_saves_where_the_frame_was)
{
    static const struct test_line lines[] = {
        {"b480", "push {r7}", "sp+0 lr", NULL},      {"af00", "add r7, sp, #0", "sp+4 lr", NULL},
        {"46bd", "mov sp, r7", "fp+4 lr", NULL},     {"bc80", "pop {r7}", "sp+4 lr", NULL},
        {"e7ff", "b 1f", "sp+0 lr", NULL},           {"b510", "1: push {r4, lr}", "sp+0 lr", NULL},
        {"bd10", "pop {r4, pc}", "sp+8 [-4]", NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(riscv_return_address_is_saved_after_the_frame_pointer_is_set)
{
    static const struct test_line lines[] = {
        {"1141", "addi sp, sp, -16", "sp+0 lr", NULL},
        {"e022", "sd s0, 0(sp)", "sp+16 lr", NULL},
        {"0800", "addi s0, sp, 16", "sp+16 lr", NULL},
        {"e406", "sd ra, 8(sp)", "fp+0 lr", NULL},
        {"40a10133", "sub sp, sp, a0", "fp+0 [-8]", NULL},
        {"ff040113", "addi sp, s0, -16", "fp+0 [-8]", NULL},
        {"60a2", "ld ra, 8(sp)", "sp+16 [-8]", NULL},
        {"6402", "ld s0, 0(sp)", "sp+16 lr", NULL},
        {"0141", "addi sp, sp, 16", "sp+16 lr", NULL},
        {"8082", "ret", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_RISCV, lines, US_COUNT_OF(lines));
}

TEST(riscv_interpreter_cases_share_the_frame_of_its_first_jump)
{
    static const struct test_line lines[] = {
        {"1141", "addi sp, sp, -16", "sp+0 lr", NULL},
        {"e406", "sd ra, 8(sp)", "sp+16 lr", NULL},
        {"8782", "jr a5", "sp+16 [-8]", NULL},
        {"048d", "addi s1, s1, 3", "sp+16 [-8]", NULL},
        {"8782", "jr a5", "sp+16 [-8]", NULL},
        {"9702", "jalr a4", "sp+16 [-8]", "sp+16 [-8]"},
        {"8782", "jr a5", NULL, NULL},
    };
    test_check_rules(TEST_RISCV, lines, US_COUNT_OF(lines));
}

TEST(a_negative_constant_does_not_hide_the_next_function)
{
    static const struct test_line lines[] = {
        {"4800", "ldr r0, 1f", "sp+0 lr", NULL},    {"4770", "bx lr", "sp+0 lr", NULL},
        {"1234", "1: .short 0x1234", NULL, NULL},   {"fffd", ".short 0xfffd", NULL, NULL},
        {"b510", "push {r4, lr}", "sp+0 lr", NULL}, {"b082", "sub sp, #8", "sp+8 [-4]", NULL},
        {"e7fe", "2: b 2b", "sp+16 [-4]", NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(thumb_table_branch_reaches_every_case)
{
    static const struct test_line lines[] = {
        {"b510", "push {r4, lr}", "sp+0 lr", NULL},
        {"2801", "1: cmp r0, #1", "sp+8 [-4]", NULL},
        {"d8fd", "bhi 1b", "sp+8 [-4]", NULL},
        {"e8dff000", "tbb [pc, r0]", "sp+8 [-4]", NULL},
        {"0201", ".short 0x0201", NULL, NULL},
        {"e7f9", "b 1b", "sp+8 [-4]", NULL},
        {"4798", "blx r3", "sp+8 [-4]", "sp+8 [-4]"},
        {"de00", "udf #0", NULL, NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(a_probed_frame_has_no_rule_where_its_size_is_unknown)
{
    static const struct test_line lines[] = {
        {"b510", "push {r4, lr}", NULL, NULL},
        {"f5ad3480", "sub.w r4, sp, #0x10000", NULL, NULL},
        {"f5ad5d80", "1: sub.w sp, sp, #0x1000", "none", NULL},
        {"45a5", "cmp sp, r4", "none", NULL},
        {"d1fb", "bne 1b", "none", NULL},
        {"f50d3d80", "add.w sp, sp, #0x10000", "sp+65544 [-4]", NULL},
        {"bd10", "pop {r4, pc}", "sp+8 [-4]", NULL},
    };
    test_check_rules(TEST_THUMB, lines, US_COUNT_OF(lines));
}

TEST(arm_apcs_frame)
{
    static const struct test_line lines[] = {
        {"e1a0c00d", "mov ip, sp", "sp+0 lr", NULL},
        {"e92dd800", "push {fp, ip, lr, pc}", "sp+0 lr", NULL},
        {"e24cb004", "sub fp, ip, #4", NULL, NULL},
        {"e12fff33", "blx r3", "[r11-8]+0 [r11-4]", "[r11-8]+0 [r11-4]"},
        {"e24bd00c", "sub sp, fp, #12", "[r11-8]+0 [r11-4]", NULL},
        {"e89da800", "ldm sp, {fp, sp, pc}", "[sp+4]+0 [sp+8]", NULL},
    };
    test_check_rules(TEST_ARM, lines, US_COUNT_OF(lines));
}

TEST(arm_plt_head_and_entry)
{
    static const struct test_line lines[] = {
        {"e52de004", "str lr, [sp, #-4]!", "sp+0 lr", NULL},
        {"e59fe004", "ldr lr, 1f", "sp+4 [-4]", NULL},
        {"e08fe00e", "add lr, pc, lr", "sp+4 [-4]", NULL},
        {"e5bef008", "ldr pc, [lr, #8]!", "sp+4 [-4]", NULL},
        {"00020000", "1: .word 0x20000", NULL, NULL},
        {"e28fc600", "add ip, pc, #0, 12", "sp+0 lr", NULL},
        {"e28cc802", "add ip, ip, #0x20000", "sp+0 lr", NULL},
        {"e5bcf100", "ldr pc, [ip, #0x100]!", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_ARM, lines, US_COUNT_OF(lines));
}

TEST(arm_resolver_jumps_on_after_restoring_the_link_register)
{
    static const struct test_line lines[] = {
        {"e92d001f", "push {r0-r4}", "sp+4 [-4]", NULL},
        {"e12fff35", "blx r5", "sp+24 [-4]", "sp+24 [-4]"},
        {"e1a0c000", "mov ip, r0", "sp+24 [-4]", NULL},
        {"e8bd401f", "pop {r0-r4, lr}", "sp+24 [-4]", NULL},
        {"e12fff1c", "bx ip", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_ARM, lines, US_COUNT_OF(lines));
}

TEST(arm_conditional_tail_call_and_row_of_branches)
{
    static const struct test_line lines[] = {
        {"e92d4010", "push {r4, lr}", "sp+0 lr", NULL},
        {"e3500001", "1: cmp r0, #1", "sp+8 [-4]", NULL},
        {"908ff100", "addls pc, pc, r0, lsl #2", "sp+8 [-4]", NULL},
        {"eafffffc", "b 1b", "sp+8 [-4]", NULL},
        {"eafffffb", "b 1b", "sp+8 [-4]", NULL},
        {"eaffffff", "b 2f", "sp+8 [-4]", NULL},
        {"e3510000", "2: cmp r1, #0", "sp+8 [-4]", NULL},
        {"18bd4010", "popne {r4, lr}", "sp+8 [-4]", NULL},
        {"112fff13", "bxne r3", NULL, NULL},
        {"eafffff6", "b 1b", "sp+8 [-4]", NULL},
    };
    test_check_rules(TEST_ARM, lines, US_COUNT_OF(lines));
}

TEST(riscv_frame_with_a_size_in_a_register)
{
    static const struct test_line lines[] = {
        {"1141", "addi sp, sp, -16", "sp+0 lr", NULL},
        {"e406", "sd ra, 8(sp)", "sp+16 lr", NULL},
        {"72fd", "lui t0, 0xfffff", "sp+16 [-8]", NULL},
        {"9116", "add sp, sp, t0", "sp+16 [-8]", NULL},
        {"9782", "jalr a5", "sp+4112 [-8]", "sp+4112 [-8]"},
        {"6285", "lui t0, 1", "sp+4112 [-8]", NULL},
        {"9116", "add sp, sp, t0", "sp+4112 [-8]", NULL},
        {"60a2", "ld ra, 8(sp)", "sp+16 [-8]", NULL},
        {"0141", "addi sp, sp, 16", "sp+16 lr", NULL},
        {"8082", "ret", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_RISCV, lines, US_COUNT_OF(lines));
}

TEST(riscv_millicode_builds_and_drops_the_frame)
{
    static const struct test_line lines[] = {
        {"008002ef", "jal t0, 1f", "sp+0 lr", "sp+0 lr"},
        {"9782", "jalr a5", "sp+16 [-8]", "sp+16 [-8]"},
        {"a801", "j 2f", "sp+16 [-8]", NULL},
        {"1101", "1: addi sp, sp, -32", "sp+0 r5", NULL},
        {"537d", "li t1, -1", NULL, NULL},
        {"ec06", "sd ra, 24(sp)", "sp+32 r5", NULL},
        {"0312", "slli t1, t1, 4", NULL, NULL},
        {"40610133", "sub sp, sp, t1", NULL, NULL},
        {"8282", "jr t0", NULL, NULL},
        {"60a2", "2: ld ra, 8(sp)", "sp+16 [-8]", NULL},
        {"0141", "addi sp, sp, 16", "sp+16 lr", NULL},
        {"8082", "ret", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_RISCV, lines, US_COUNT_OF(lines));
}

TEST(riscv_computed_jump_in_a_frame_is_no_tail_call)
{
    static const struct test_line lines[] = {
        {"1141", "addi sp, sp, -16", "sp+0 lr", NULL},
        {"e406", "sd ra, 8(sp)", "sp+16 lr", NULL},
        {"9702", "jalr a4", "sp+16 [-8]", "sp+16 [-8]"},
        {"c119", "beqz a0, 1f", "sp+16 [-8]", NULL},
        {"611c", "ld a5, 0(a0)", "sp+16 [-8]", NULL},
        {"8782", "jr a5", "sp+16 [-8]", NULL},
        {"60a2", "1: ld ra, 8(sp)", "sp+16 [-8]", NULL},
        {"0141", "addi sp, sp, 16", "sp+16 lr", NULL},
        {"8082", "ret", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_RISCV, lines, US_COUNT_OF(lines));
}

TEST(riscv_stub_after_a_call_that_never_returns_has_no_frame)
{
    static const struct test_line lines[] = {
        {"1141", "addi sp, sp, -16", "sp+0 lr", NULL},
        {"e406", "sd ra, 8(sp)", "sp+16 lr", NULL},
        {"9702", "jalr a4", "sp+16 [-8]", "sp+16 [-8]"},
        {"00010e17", "auipc t3, 0x10", "sp+0 lr", NULL},
        {"008e3e03", "ld t3, 8(t3)", "sp+0 lr", NULL},
        {"000e0367", "jalr t1, t3", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_RISCV, lines, US_COUNT_OF(lines));
}

TEST(a_return_address_that_was_never_saved_gives_no_rule)
{
    static const struct test_line lines[] = {
        {"1141", "addi sp, sp, -16", NULL, NULL},
        {"9702", "jalr a4", "sp+16 lr", "none"},
        {"a001", "1: j 1b", "none", NULL},
    };
    test_check_rules(TEST_RISCV, lines, US_COUNT_OF(lines));
}

TEST(saved_registers_are_found_and_untouched_ones_are_kept)
{
    static const struct test_line lines[] = {
        {"b530", "push {r4, r5, lr}", NULL, NULL},
        {"2401", "movs r4, #1", NULL, NULL},
        {"bd30", "pop {r4, r5, pc}", NULL, NULL},
    };
    struct test_listing listing;
    test_load_listing(&listing, TEST_THUMB, lines, US_COUNT_OF(lines));
    struct us_rule rule;
    struct us_site site = {TEST_CODE_ADDRESS + 2, true, US_ISA_UNKNOWN};
    assert_int_equal(us_code_rule(&listing.module, site, &rule), US_FOUND);
    assert_int_equal(rule.via, US_VIA_CODE);
    assert_int_equal(rule.regs[0].kind, US_PLACE_SAME);
    assert_int_equal(rule.regs[4].kind, US_PLACE_AT_CFA);
    assert_int_equal(rule.regs[4].offset, -12);
    assert_int_equal(rule.regs[5].offset, -8);
    assert_int_equal(rule.regs[7].kind, US_PLACE_SAME);
}

static bool whole_listing_is_a_function(void *owner, uint64_t address, struct us_function *function)
{
    const struct test_listing *listing = owner;
    *function =
        (struct us_function){TEST_CODE_ADDRESS, listing->segment.bytes.size, "run", US_ISA_UNKNOWN};
    return address - function->start < function->size;
}

TEST(the_last_case_of_a_computed_jump_needs_a_symbol)
{
    static const struct test_line lines[] = {
        {"1141", "addi sp, sp, -16", NULL, NULL},
        {"e406", "sd ra, 8(sp)", NULL, NULL},
        {"8782", "jr a5", NULL, NULL},
        {"611c", "ld a5, 0(a0)", NULL, NULL},
        {"8782", "jr a5", NULL, NULL},
    };
    struct test_listing listing;
    test_load_listing(&listing, TEST_RISCV, lines, US_COUNT_OF(lines));
    struct us_site site = {TEST_CODE_ADDRESS + 6, true, US_ISA_UNKNOWN};
    assert_string_equal(test_rule_text(&listing, us_code_rule, site), "none");
    listing.module.owner = &listing;
    listing.module.function_at = whole_listing_is_a_function;
    assert_string_equal(test_rule_text(&listing, us_code_rule, site), "sp+16 [-8]");
}

TEST(a_call_without_a_save_is_known_to_lose_the_return_address)
{
    static const struct test_line lines[] = {
        {"4798", "blx r3", NULL, NULL},
        {"e7fe", "b .", NULL, NULL},
    };
    struct test_listing listing;
    test_load_listing(&listing, TEST_THUMB, lines, US_COUNT_OF(lines));
    listing.module.owner = &listing;
    listing.module.function_at = whole_listing_is_a_function;
    struct us_site site = {TEST_CODE_ADDRESS + 2, true, US_ISA_COMPACT};
    assert_string_equal(test_rule_text(&listing, us_code_rule, site), "malformed");
}

TEST(a_snapshot_of_the_registers_names_its_copy_of_the_stack_pointer)
{
    static const struct test_line lines[] = {
        {"e1a0c00d", "mov ip, sp", NULL, NULL}, {"e92d5fff", "push {r0-r12, lr}", NULL, NULL},
        {"e12fff33", "blx r3", NULL, NULL},     {"e28dd034", "add sp, sp, #52", NULL, NULL},
        {"e49df004", "pop {pc}", NULL, NULL},
    };
    struct test_listing listing;
    test_load_listing(&listing, TEST_ARM, lines, US_COUNT_OF(lines));
    listing.module.owner = &listing;
    listing.module.function_at = whole_listing_is_a_function;
    struct us_rule rule;
    struct us_site site = {TEST_CODE_ADDRESS + 12, false, US_ISA_PRIMARY};
    assert_int_equal(us_code_rule(&listing.module, site, &rule), US_FOUND);
    assert_int_equal(rule.regs[13].kind, US_PLACE_AT_CFA);
    assert_int_equal(rule.regs[13].offset, -8);
}

TEST(a_return_beyond_the_step_limit_is_not_found)
{
    enum { FAR = 9000, NEAR = 7000 };
    static uint8_t bytes[2 * FAR + 2];
    for (size_t i = 0; i < FAR; i++)
        memcpy(bytes + 2 * i, (uint8_t[]){0x05, 0x05}, 2); /* addi a0, a0, 1 */
    memcpy(bytes + 2 * FAR, (uint8_t[]){0x82, 0x80}, 2);   /* ret */
    struct test_listing listing;
    test_load_listing(&listing, TEST_RISCV, NULL, 0);
    listing.segment.bytes = (struct us_bytes){bytes, sizeof bytes};
    struct us_site site = {TEST_CODE_ADDRESS, true, US_ISA_UNKNOWN};
    assert_string_equal(test_rule_text(&listing, us_code_rule, site), "none");
    site.address += 2 * (FAR - NEAR);
    assert_string_equal(test_rule_text(&listing, us_code_rule, site), "sp+0 lr");
}

TEST(random_bytes_never_give_a_frame_below_the_stack_pointer)
{
    uint64_t seed = 1;
    unsigned found = 0;
    const struct us_arch *arch;
    for (size_t index = 0; (arch = us_arch_at(index)); index++) {
        uint8_t bytes[2048];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)(test_random(&seed) >> 32);
        struct us_segment segment = {TEST_CODE_ADDRESS, {bytes, sizeof bytes}, true};
        struct us_module module = {.arch = arch, .segments = &segment, .segment_count = 1};
        for (size_t offset = 0; offset <= sizeof bytes; offset++) {
            struct us_site site = {TEST_CODE_ADDRESS + offset, offset & 4, US_ISA_UNKNOWN};
            struct us_rule rule;
            if (us_code_rule(&module, site, &rule) != US_FOUND)
                continue;
            found++;
            assert_false(rule.cfa.kind == US_PLACE_REG && rule.cfa.reg == arch->sp &&
                         rule.cfa.offset < 0);
        }
    }
    assert_true(found > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thumb_prologue_and_epilogue_are_exact_at_every_instruction),
        cmocka_unit_test(thumb_spilled_arguments_lie_above_the_return_address),
        cmocka_unit_test(thumb_it_block_returns_as_a_whole_or_not_at_all),
        cmocka_unit_test(thumb_alloca_goes_by_the_frame_pointer),
        cmocka_unit_test(alloca_on_another_path_counts_in_a_function_that_never_returns),
        cmocka_unit_test(a_call_that_never_returns_does_not_lead_into_the_next_function),
        cmocka_unit_test(constants_that_look_like_code_are_not_run),
        cmocka_unit_test(a_constant_that_looks_like_a_load_makes_no_constant_of_code),
        cmocka_unit_test(thumb_tail_callee_saves_where_the_frame_was),
        cmocka_unit_test(riscv_return_address_is_saved_after_the_frame_pointer_is_set),
        cmocka_unit_test(riscv_interpreter_cases_share_the_frame_of_its_first_jump),
        cmocka_unit_test(a_negative_constant_does_not_hide_the_next_function),
        cmocka_unit_test(thumb_table_branch_reaches_every_case),
        cmocka_unit_test(a_probed_frame_has_no_rule_where_its_size_is_unknown),
        cmocka_unit_test(arm_apcs_frame),
        cmocka_unit_test(arm_plt_head_and_entry),
        cmocka_unit_test(arm_resolver_jumps_on_after_restoring_the_link_register),
        cmocka_unit_test(arm_conditional_tail_call_and_row_of_branches),
        cmocka_unit_test(riscv_frame_with_a_size_in_a_register),
        cmocka_unit_test(riscv_millicode_builds_and_drops_the_frame),
        cmocka_unit_test(riscv_computed_jump_in_a_frame_is_no_tail_call),
        cmocka_unit_test(riscv_stub_after_a_call_that_never_returns_has_no_frame),
        cmocka_unit_test(a_return_address_that_was_never_saved_gives_no_rule),
        cmocka_unit_test(saved_registers_are_found_and_untouched_ones_are_kept),
        cmocka_unit_test(the_last_case_of_a_computed_jump_needs_a_symbol),
        cmocka_unit_test(a_call_without_a_save_is_known_to_lose_the_return_address),
        cmocka_unit_test(a_snapshot_of_the_registers_names_its_copy_of_the_stack_pointer),
        cmocka_unit_test(a_return_beyond_the_step_limit_is_not_found),
        cmocka_unit_test(random_bytes_never_give_a_frame_below_the_stack_pointer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
