/* In a listing, a jump and its delay slot are one number, with the slot in its upper half. */
#include "support/decoding.h"
#include "support/listing.h"
#include "support/unit.h"

TEST(frames_of_o32)
{
    static const struct decoding cases[] = {
        {"27bdffe0", "r29=r29-32"},            /* addiu sp, sp, -32 */
        {"afbf001c", "[r29+28]:4=r31"},        /* sw ra, 28(sp) */
        {"8fd0fffc", "r16=[r30-4]:4"},         /* lw s0, -4(fp) */
        {"03a0f025", "r30=r29"},               /* move fp, sp */
        {"3c08ffff", "r8=0xffffffffffff0000"}, /* lui t0, 0xffff */
        {"35088000", "r8=r8|32768"},           /* ori t0, t0, 0x8000 */
        {"03a8e821", "r29=r29+r8"},            /* addu sp, sp, t0 */
        {"03a8e823", "r29=r29-r8"},            /* subu sp, sp, t0 */
        {"2c820007", "limit 7 r2=?"},          /* sltiu v0, a0, 7 */
        {"00000000", "padding"},               /* nop */
    };
    ASSERT_DECODINGS(&us_mips, cases);
}

TEST(frames_of_n64)
{
    static const struct decoding cases[] = {
        {"67bdffe0", "r29=r29-32"},          /* daddiu sp, sp, -32 */
        {"ffbc0008", "[r29+8]:8=r28"},       /* sd gp, 8(sp) */
        {"dfbf0018", "r31=[r29+24]:8"},      /* ld ra, 24(sp) */
        {"8c420000", "r2=[r2]:s4"},          /* lw v0, 0(v0) */
        {"03a1e82d", "r29=r29+r1"},          /* daddu sp, sp, at */
        {"03a1e82f", "r29=r29-r1"},          /* dsubu sp, sp, at */
        {"00010c38", "r1=0-r1<<16 r1=0-r1"}, /* dsll at, at, 16 */
        {"000410f8", "r2=?"},                /* dsll v0, a0, 3 */
        {"00851021", "r2=?"},                /* addu v0, a0, a1 */
    };
    ASSERT_DECODINGS(&us_mips64, cases);
}

TEST(o32_has_no_doubles)
{
    static const struct decoding cases[] = {
        {"ffbf0008", "invalid"}, /* sd ra, 8(sp) */
        {"dfbf0008", "invalid"}, /* ld ra, 8(sp) */
        {"67bd0010", "invalid"}, /* daddiu sp, sp, 16 */
    };
    ASSERT_DECODINGS(&us_mips, cases);
}

TEST(a_jump_takes_in_its_slot)
{
    static const struct decoding cases[] = {
        {"03e00008 27bd0020", "t=r31 r29=r29+32 return t"},   /* jr ra; addiu sp, sp, 32 */
        {"03200008 0080c825", "t=r25 r25=r4 jump t"},         /* jr t9; move t9, a0 */
        {"0320f809 afb00010", "t=r25 [r29+16]:4=r16 call t"}, /* jalr t9; sw s0, 16(sp) */
        {"04110007 00000000", "call 10020"},                  /* bal .+0x20; nop */
        {"0c000100 00000000", "call 400"},                    /* jal 0x400; nop */
        {"1000fffd 24020001", "r2=0x1 jump fff8"},            /* b .-8; li v0, 1 */
        {"04110001 00000000", "r31=0x10008"},                 /* bal .+8; nop */
        {"04100001 00000000", "r31=0x10008"},                 /* bltzal 0, .+8; nop */
        {"03e07825|0320f809 24180009",
         "t=r25 r31=r15 r24=0x9 jump t"}, /* move t7, ra; jalr t9; li t8, 9 */
        {"03e00008 03e00008", "invalid"}, /* jr ra; jr ra */
    };
    ASSERT_DECODINGS(&us_mips, cases);
}

TEST(either_byte_order)
{
    static const struct decoding cases[] = {
        {"0800e003 2000bd27", "t=r31 r29=r29+32 return t"}, /* jr ra; addiu sp, sp, 32 */
    };
    ASSERT_DECODINGS(&us_mipsel, cases);
}

TEST(a_conditional_branch_starts_with_its_slot_unless_it_is_likely)
{
    static const struct decoding cases[] = {
        {"10800003/27bdfff8", "r29=r29-8"},     /* beqz a0, .+16; addiu sp, sp, -8 */
        {"45010003/00801025", "r2=r4"},         /* bc1t .+16; move v0, a0 */
        {"54800003/27bd0008", "if jump 10008"}, /* bnezl a0, .+16; addiu sp, sp, 8 */
    };
    ASSERT_DECODINGS(&us_mips, cases);
}

TEST(other_writes)
{
    static const struct decoding cases[] = {
        {"70858002", "r16=?"}, /* mul s0, a0, a1 */
        {"00008012", "r16=?"}, /* mflo s0 */
        {"0085800b", "r16=?"}, /* movn s0, a0, a1 */
        {"7c900840", "r16=?"}, /* ext s0, a0, 1, 2 */
        {"7c048420", "r16=?"}, /* seb s0, a0 */
        {"7c03e83b", "r3=?"},  /* rdhwr v1, 29 */
        {"88900000", "r16=?"}, /* lwl s0, 0(a0) */
        {"e0900000", "r16=?"}, /* sc s0, 0(a0) */
        {"44101000", "r16=?"}, /* mfc1 s0, f2 */
        {"78b10c19", "r16=?"}, /* copy_s.w s0, w1[1] */
        {"44901000", ""},      /* mtc1 s0, f2 */
        {"d7b00000", ""},      /* ldc1 f16, 0(sp) */
        {"02110018", ""},      /* mult s0, s1 */
        {"00a001f4", ""},      /* teq a1, 0, 7 */
        {"00000034", "trap"},  /* teq 0, 0 */
        {"0000000d", "trap"},  /* break */
        {"0000000c", "r1=? r2=? r3=? r7=? r8=? r9=? r10=? r11=? r12=? r13=? r14=? r15=? r24=? "
                     "r25=? syscall"}, /* syscall */
    };
    ASSERT_DECODINGS(&us_mips, cases);
}

static void assert_with_flags(uint32_t elf_flags, const struct decoding *cases, size_t count)
{
    uint8_t extensions = us_mips64.decoder->extensions_of(elf_flags, (struct us_bytes){0});
    for (size_t i = 0; i < count; i++)
        assert_decoding(&us_mips64, extensions, cases[i]);
}

TEST(release_6_has_branches_without_a_slot)
{
    static const struct decoding cases[] = {
        {"cbffffff", "jump 10000"},     /* bc . */
        {"e8000004", "call 10014"},     /* balc .+20 */
        {"e8000000", "r31=0x10004"},    /* balc .+4 */
        {"d81f0000", "t=r31 return t"}, /* jrc ra */
        {"f8190000", "t=r25 call t"},   /* jalrc t9 */
        {"d89fffff", "if jump 10000"},  /* beqzc a0, . */
        {"1c850004", "if jump 10014"},  /* bltuc a0, a1, .+20 */
        {"60850004", "if jump 10014"},  /* bnec a0, a1, .+20 */
        {"20040004", "if call 10014"},  /* beqzalc a0, .+20 */
        {"00521045", "r2=r18+r2<<2"},   /* lsa v0, v0, s2, 2 */
        {"ee1e0001", "r16=?"},          /* auipc s0, 1 */
        {"74900001", "r16=r4+65536"},   /* daui s0, a0, 1 */
        {"06060001", "r16=?"},          /* dahi s0, 1 */
    };
    assert_with_flags(0xa0000407, cases, US_COUNT_OF(cases));
}

TEST(octeon_branches_on_a_bit)
{
    static const struct decoding cases[] = {
        {"c8830004/67bdfff0", "r29=r29-16"}, /* bbit0 a0, 3, .+20; daddiu sp, sp, -16 */
        {"f8830004/00801025", "r2=r4"},      /* bbit132 a0, 3, .+20; move v0, a0 */
    };
    assert_with_flags(0x808d0007, cases, US_COUNT_OF(cases));
}

TEST(mips16)
{
    static const struct decoding cases[] = {
        {"~64c4", "r29=r29-32 [r29+28]:4=r31"}, /* save 32, ra */
        {"~f719 64f1",                          /* save a0-a1, 136, ra, s0-s8, a3 */
         "r29=r29-136 [r29+132]:4=r31 [r29+128]:4=r30 [r29+124]:4=r23 [r29+120]:4=r22 "
         "[r29+116]:4=r21 [r29+112]:4=r20 [r29+108]:4=r19 [r29+104]:4=r18 [r29+100]:4=r17 "
         "[r29+96]:4=r16"},
        {"~6470", /* restore 128, ra, s0-s1 */
         "r31=[r29+124]:4 r17=[r29+120]:4 r16=[r29+116]:4 r29=r29+128"},
        {"~f101 6408", "r18=[r29+60]:4 r29=r29+64 r4=? r5=? r6=? r7=?"}, /* restore 64, s2, a3 */
        {"~63f8", "r29=r29-64"},                                         /* addiu sp, -64 */
        {"~f47d 6318", "r29=r29-5000"},                                  /* addiu sp, -5000 */
        {"~6205", "[r29+20]:4=r31"},                                     /* sw ra, 20(sp) */
        {"~f7a1 9700", "r7=[r29+4000]:4"},                               /* lw a3, 4000(sp) */
        {"~0104", "r17=r29+16"},                                         /* addiu s1, sp, 16 */
        {"~65b9", "r29=r17"},                                            /* move sp, s1 */
        {"~673d", "r17=r29"},                                            /* move s1, sp */
        {"~f06e 4140", "r2=r17-4000"},                                   /* addiu v0, s1, -4000 */
        {"~9942", "r2=[r17+8]:4"},                                       /* lw v0, 8(s1) */
        {"~f453 6a00", "r2=0x9c40"},                                     /* li v0, 40000 */
        {"~5c07", "limit 7 r24=?"},                                      /* sltiu a0, 7 */
        {"~6500", "padding"},                                            /* nop */
        {"~e8a0", "t=r31 return t"},                                     /* jrc ra */
        {"~e820 6304", "t=r31 r29=r29+32 return t"},                     /* jr ra; addiu sp, 32 */
        {"~ea40 653a", "t=r2 r25=r2 call t"},                            /* jalr v0; move t9, v0 */
        {"~ec80", "t=r4 jump t"},                                        /* jrc a0 */
        {"~1820 0100 6500", "call 40400"},                               /* jal 0x40400; nop */
        {"~24e2", "if jump ffc6"},                                       /* beqz a0, .-58 */
        {"~17e1", "jump ffc4"},                                          /* b .-60 */
        {"~e820 e820", "invalid"},                                       /* jr ra; jr ra */
    };
    ASSERT_DECODINGS(&us_mips, cases);
    assert_true(ends_with_call(&us_mips, "~eac0")); /* jalrc v0 */
    assert_true(ends_with_call(&us_mips, "~ea40 653a"));
    assert_true(ends_with_call(&us_mips, "~1820 0100 6500"));
    assert_false(ends_with_call(&us_mips, "~6500 ea40"));
    assert_false(ends_with_call(&us_mips, "~eac0 6500"));
}

TEST(micromips_is_not_taken_for_mips16)
{
    uint8_t extensions = us_mips.decoder->extensions_of(0x72001007, (struct us_bytes){0});
    assert_decoding(&us_mips, extensions, (struct decoding){"~64c4", "invalid"});
}

TEST(a_stub_of_mips16_calls_from_no_frame)
{
    static const struct test_line lines[] = {
        {"03e09025", "move s2, ra", "sp+0 lr", NULL},
        {"0040c8250040f809", "jalr v0; move t9, v0", "sp+0 r18", "sp+0 r18"},
        {"44020000", "mfc1 v0, f0", "sp+0 r18", NULL},
        {"4463000002400008", "jr s2; mfhc1 v1, f0", "sp+0 r18", NULL},
    };
    test_check_rules(TEST_MIPSEL, lines, US_COUNT_OF(lines));
}

TEST(without_their_flags_such_branches_end_a_path)
{
    static const struct decoding cases[] = {
        {"c8000004", "invalid"},          /* bc */
        {"e8000004", "invalid"},          /* balc */
        {"d81f0000", "invalid"},          /* jrc ra */
        {"18850004 00000000", "invalid"}, /* bgeuc a0, a1 */
    };
    ASSERT_DECODINGS(&us_mips, cases);
}

TEST(a_slot_runs_whichever_way_its_branch_goes)
{
    static const struct test_line lines[] = {
        {"10800006", "beqz a0, 1f", "sp+0 lr", NULL},
        {"27bdffe0", "addiu sp, sp, -32", NULL, NULL},
        {"afbf001c", "sw ra, 28(sp)", "sp+32 lr", NULL},
        {"000000000320f809", "2: jalr t9; nop", "sp+32 [-4]", "sp+32 [-4]"},
        {"000000001000fffd", "b 2b; nop", "sp+32 [-4]", NULL},
        {"27bd002003e00008", "1: jr ra; addiu sp, sp, 32", "sp+32 lr", NULL},
    };
    test_check_rules(TEST_MIPSEL, lines, US_COUNT_OF(lines));
}

TEST(a_likely_branch_runs_its_slot_only_when_taken)
{
    static const struct test_line lines[] = {
        {"27bdfff8", "addiu sp, sp, -8", "sp+0 lr", NULL},
        {"54800003", "bnezl a0, 1f", "sp+8 lr", NULL},
        {"27bd0008", "addiu sp, sp, 8", NULL, NULL},
        {"000000001000ffff", "2: b 2b; nop", "sp+8 lr", NULL},
        {"0000000003e00008", "1: jr ra; nop", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_MIPSEL, lines, US_COUNT_OF(lines));
}

TEST(the_slot_of_a_call_runs_before_the_callee)
{
    static const struct test_line lines[] = {
        {"27bdffe0", "addiu sp, sp, -32", "sp+0 lr", NULL},
        {"afbf001c", "sw ra, 28(sp)", "sp+32 lr", NULL},
        {"27bdfff00320f809", "jalr t9; addiu sp, sp, -16", "sp+32 [-4]", "sp+48 [-4]"},
        {"0000000d", "break", NULL, NULL},
    };
    test_check_rules(TEST_MIPSEL, lines, US_COUNT_OF(lines));
}

TEST(a_prologue_may_save_through_a_scratch_register)
{
    static const struct test_line lines[] = {
        {"34018800", "ori at, 0, 0x8800", "sp+0 lr", NULL},
        {"03a1e823", "subu sp, sp, at", "sp+0 lr", NULL},
        {"3c010001", "lui at, 1", "sp+34816 lr", NULL},
        {"03a10821", "addu at, sp, at", "sp+34816 lr", NULL},
        {"ac3f87fc", "sw ra, -30724(at)", "sp+34816 lr", NULL},
        {"000000000320f809", "jalr t9; nop", "sp+34816 [-4]", "sp+34816 [-4]"},
        {"3c010001", "lui at, 1", "sp+34816 [-4]", NULL},
        {"03a10821", "addu at, sp, at", "sp+34816 [-4]", NULL},
        {"8c3f87fc", "lw ra, -30724(at)", "sp+34816 [r1-30724]", NULL},
        {"34018800", "ori at, 0, 0x8800", "sp+34816 lr", NULL},
        {"03a1e82103e00008", "jr ra; addu sp, sp, at", "sp+34816 lr", NULL},
    };
    test_check_rules(TEST_MIPSEL, lines, US_COUNT_OF(lines));
}

TEST(a_return_address_follows_the_slot_of_a_call)
{
    assert_true(ends_with_call(&us_mips, "0320f809 00000000")); /* jalr t9; nop */
    assert_true(ends_with_call(&us_mips, "04110010 00000000")); /* bal; nop */
    assert_false(ends_with_call(&us_mips, "00000000 0320f809"));
    assert_false(ends_with_call(&us_mips, "04110001 00000000"));          /* bal .+8; nop */
    assert_false(ends_with_call(&us_mips, "03e07825 0320f809 24180009")); /* a lazy stub */
}

TEST(noise_is_safe)
{
    assert_decodes_noise_safely(&us_mips);
    assert_decodes_noise_safely(&us_mips64el);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_of_o32),
        cmocka_unit_test(frames_of_n64),
        cmocka_unit_test(o32_has_no_doubles),
        cmocka_unit_test(a_jump_takes_in_its_slot),
        cmocka_unit_test(either_byte_order),
        cmocka_unit_test(a_conditional_branch_starts_with_its_slot_unless_it_is_likely),
        cmocka_unit_test(other_writes),
        cmocka_unit_test(release_6_has_branches_without_a_slot),
        cmocka_unit_test(octeon_branches_on_a_bit),
        cmocka_unit_test(mips16),
        cmocka_unit_test(micromips_is_not_taken_for_mips16),
        cmocka_unit_test(a_stub_of_mips16_calls_from_no_frame),
        cmocka_unit_test(without_their_flags_such_branches_end_a_path),
        cmocka_unit_test(a_slot_runs_whichever_way_its_branch_goes),
        cmocka_unit_test(a_likely_branch_runs_its_slot_only_when_taken),
        cmocka_unit_test(the_slot_of_a_call_runs_before_the_callee),
        cmocka_unit_test(a_prologue_may_save_through_a_scratch_register),
        cmocka_unit_test(a_return_address_follows_the_slot_of_a_call),
        cmocka_unit_test(noise_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
