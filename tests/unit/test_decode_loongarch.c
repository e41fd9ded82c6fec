#include "support/decoding.h"
#include "support/listing.h"
#include "support/unit.h"

TEST(frames)
{
    static const struct decoding cases[] = {
        {"6380ff02", "r3=r3-32"},               /* addi.d sp, sp, -32 */
        {"6160c029", "[r3+24]:8=r1"},           /* st.d ra, sp, 24 */
        {"77001027", "[r3+4096]:8=r23"},        /* stptr.d s0, sp, 4096 */
        {"76e0ff28", "r22=[r3-8]:8"},           /* ld.d fp, sp, -8 */
        {"6100f026", "r1=[r3-4096]:8"},         /* ldptr.d ra, sp, -4096 */
        {"ccffff15", "r12=0xffffffffffffe000"}, /* lu12i.w t0, -2 */
        {"8c81be03", "r12=r12|4000"},           /* ori t0, t0, 4000 */
        {"63b01000", "r3=r3+r12"},              /* add.d sp, sp, t0 */
        {"63b01100", "r3=r3-r12"},              /* sub.d sp, sp, t0 */
        {"63fcff13", "r3=r3-65536"},            /* addu16i.d sp, sp, -1 */
        {"76001500", "r22=r3"},                 /* move fp, sp */
        {"03008500", "r3=?"},                   /* bstrins.d sp, zero, 5, 0 */
        {"6000c029", "[r3]:8=?"},               /* st.d zero, sp, 0 */
    };
    ASSERT_DECODINGS(&us_loongarch64, cases);
}

TEST(branches)
{
    static const struct decoding cases[] = {
        {"ffcfed57", "call edcc"},                /* bl -0x1234 */
        {"69a5a551", "jump 5a6a5a4"},             /* b 0x5a5a5a4 */
        {"81a4a541", "if jump 6a5a4"},            /* beqz a0, 0x5a5a4 */
        {"1ff9ff4b", "if jump fff8"},             /* bcnez fcc0, -8 */
        {"8500ff5f", "if jump ff00"},             /* bne a0, a1, -0x100 */
        {"2000004c", "return r1"},                /* ret */
        {"8001004c", "t=r12 jump t"},             /* jr t0 */
        {"21f0ff4f", "t=r1-16 call t"},           /* jirl ra, ra, -16 */
        {"ed01004c", "t=r15 r13=0x10004 jump t"}, /* jirl t1, t3, 0 */
        {"00002b00",
         "r4=? r12=? r13=? r14=? r15=? r16=? r17=? r18=? r19=? r20=? syscall"}, /* syscall 0 */
        {"00002a00", "trap"},                                                   /* break 0 */
        {"00004003", "padding"},                                                /* nop */
    };
    ASSERT_DECODINGS(&us_loongarch64, cases);
}

TEST(addresses_and_jump_tables)
{
    static const struct decoding cases[] = {
        {"ecffff19", "r12=0xfffc"},                    /* pcaddi t0, -1 */
        {"4c00001a", "r12=0x12000"},                   /* pcalau12i t0, 2 */
        {"efffff1d", "r15=0xf000"},                    /* pcaddu12i t3, -1 */
        {"2100001e", "r1=0x50000"},                    /* pcaddu18i ra, 1 */
        {"84090068", "if limit 0 limit 1 jump 10008"}, /* bltu t0, a0, 8 */
        {"8c1c4002", "limit 7 r12=?"},                 /* sltui t0, a0, 7 */
        {"8c342d00", "r12=r13+r4<<3"},                 /* alsl.d t0, a0, t1, 3 */
        {"8d110838", "t=r12+r4 r13=[t]:s4"},           /* ldx.w t1, t0, a0 */
        {"8404002a", "r4=[r4+1]:1"},                   /* ld.bu a0, a0, 1 */
    };
    ASSERT_DECODINGS(&us_loongarch64, cases);
}

TEST(other_writes)
{
    static const struct decoding cases[] = {
        {"97941d00", "r23=?"},       /* mul.d s0, a0, a1 */
        {"37000016", "r23=?"},       /* lu32i.d s0, 1 */
        {"f7060003", "r23=?"},       /* lu52i.d s0, s0, 1 */
        {"176b0000", "r23=? r24=?"}, /* rdtime.d s0, s1 */
        {"97000023", "r23=?"},       /* sc.d s0, a0, 0 */
        {"97146938", "r23=?"},       /* amswap_db.w s0, a1, a0 */
        {"37b81401", "r23=?"},       /* movfr2gr.d s0, f1 */
        {"17c81401", "r23=?"},       /* movfcsr2gr s0, fcsr0 */
        {"17dc1401", "r23=?"},       /* movcf2gr s0, fcc0 */
        {"37a4ef72", "r23=?"},       /* vpickve2gr.b s0, vr1, 9 */
        {"37ecf376", "r23=?"},       /* xvpickve2gr.du s0, xr1, 3 */
        {"f7aa1401", ""},            /* movgr2fr.d f23, s0 */
        {"7720802b", ""},            /* fld.d f23, sp, 8 */
        {"77103438", ""},            /* fldx.d f23, sp, a0 */
        {"6340002c", ""},            /* vld vr3, sp, 16 */
        {"23880b70", ""},            /* vadd.d vr3, vr1, vr2 */
        {"03007238", ""},            /* dbar 3 */
        {"04040004", "invalid"},     /* csrrd a0, 1 */
        {"00000000", "invalid"},     /* .word 0 */
    };
    ASSERT_DECODINGS(&us_loongarch64, cases);
}

TEST(a_large_frame_is_built_in_two_steps)
{
    static const struct test_line lines[] = {
        {"02ffc063", "addi.d sp, sp, -16", "sp+0 lr", NULL},
        {"29c02061", "st.d ra, sp, 8", "sp+16 lr", NULL},
        {"15ffffcc", "lu12i.w t0, -2", "sp+16 [-8]", NULL},
        {"0010b063", "add.d sp, sp, t0", "sp+16 [-8]", NULL},
        {"4c000081", "jirl ra, a0, 0", "sp+8208 [-8]", "sp+8208 [-8]"},
        {"1400004c", "lu12i.w t0, 2", "sp+8208 [-8]", NULL},
        {"0010b063", "add.d sp, sp, t0", "sp+8208 [-8]", NULL},
        {"28c02061", "ld.d ra, sp, 8", "sp+16 [-8]", NULL},
        {"02c04063", "addi.d sp, sp, 16", "sp+16 lr", NULL},
        {"4c000020", "ret", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_LOONGARCH, lines, US_COUNT_OF(lines));
}

TEST(only_a_link_through_ra_is_a_call)
{
    assert_true(ends_with_call(&us_loongarch64, "00080054"));  /* bl */
    assert_true(ends_with_call(&us_loongarch64, "8101004c"));  /* jirl ra, t0, 0 */
    assert_false(ends_with_call(&us_loongarch64, "ed01004c")); /* jirl t1, t3, 0 */
    assert_false(ends_with_call(&us_loongarch64, "00080050")); /* b */
    assert_false(ends_with_call(&us_loongarch64, ""));
}

TEST(noise_is_safe)
{
    assert_decodes_noise_safely(&us_loongarch64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),
        cmocka_unit_test(branches),
        cmocka_unit_test(addresses_and_jump_tables),
        cmocka_unit_test(other_writes),
        cmocka_unit_test(a_large_frame_is_built_in_two_steps),
        cmocka_unit_test(only_a_link_through_ra_is_a_call),
        cmocka_unit_test(noise_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
