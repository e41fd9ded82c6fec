/* The link register is r32 and the count register r33. */
#include "support/decoding.h"
#include "support/unit.h"

static const struct us_arch *ppc64le(void)
{
    return us_arch_by_name("ppc64le", false);
}

static const struct us_arch *ppc64(void)
{
    return us_arch_by_name("ppc64", true);
}

static const struct us_arch *ppc(void)
{
    return us_arch_by_name("ppc", true);
}

TEST(frames)
{
    static const struct decoding ppc64le_cases[] = {
        {"a602087c", "r0=r32"},                       /* mflr r0 */
        {"a603087c", "r32=r0"},                       /* mtlr r0 */
        {"100001f8", "[r1+16]:8=r0"},                 /* std r0,16(r1) */
        {"91ff21f8", "[r1-112]:8=r1 r1=r1-112"},      /* stdu r1,-112(r1) */
        {"6a01217c", "t=r1+r0 [t]:8=r1 r1=t"},        /* stdux r1,r1,r0 */
        {"000021e8", "r1=[r1]:8"},                    /* ld r1,0(r1) */
        {"780b3f7c", "r31=r1"},                       /* mr r31,r1 */
        {"ffff003c", "r0=0xffffffffffff0000"},        /* lis r0,-1 */
        {"00700060", "r0=r0|28672"},                  /* ori r0,r0,0x7000 */
        {"00ff0020", "t=0xffffffffffffff00 r0=t-r0"}, /* subfic r0,r0,-256 */
        {"64062979", "r9=r9&-64"},                    /* clrrdi r9,r9,6 */
        {"f8ffe1db", ""},                             /* stfd f31,-8(r1) */
    };
    ASSERT_DECODINGS(ppc64le(), ppc64le_cases);
    static const struct decoding ppc64_cases[] = {
        {"f821ff91", "[r1-112]:8=r1 r1=r1-112"}, /* stdu r1,-112(r1) */
    };
    ASSERT_DECODINGS(ppc64(), ppc64_cases);
    static const struct decoding ppc_cases[] = {
        {"9421fff0", "[r1-16]:4=r1 r1=r1-16"},       /* stwu r1,-16(r1) */
        {"7c21016e", "t=r1+r0 [t]:4=r1 r1=t"},       /* stwux r1,r1,r0 */
        {"bfc10008", "[r1+8]:4=r30 [r1+12]:4=r31"},  /* stmw r30,8(r1) */
        {"bbcbfff8", "r30=[r11-8]:4 r31=[r11-4]:4"}, /* lmw r30,-8(r11) */
        {"55290036", "r9=r9&-16"},                   /* clrrwi r9,r9,4 */
    };
    ASSERT_DECODINGS(ppc(), ppc_cases);
}

TEST(branches)
{
    static const struct decoding ppc64le_cases[] = {
        {"21000048", "call 10020"},          /* bl .+0x20 */
        {"f0ff8241", "if jump fff0"},        /* beq .-16 */
        {"08000042", "if r33=? jump 10008"}, /* bdnz .+8 */
        {"2000824c", "if return r32"},       /* bnelr */
        {"2004804e", "jump r33"},            /* bctr */
        {"2104804e", "call r33"},            /* bctrl */
        {"2100804e", "t=r32 call t"},        /* blrl */
        {"0800e07f", "trap"},                /* trap */
        {"0820837c", ""},                    /* tweq r3,r4 */
    };
    ASSERT_DECODINGS(ppc64le(), ppc64le_cases);
}

TEST(reading_the_pc_is_no_call)
{
    static const struct decoding ppc_cases[] = {
        {"429f0005", "r32=0x10004"},            /* bcl 20,31,.+4 */
        {"48000005", "r32=0x10004"},            /* bl .+4 */
        {"429f0009", "r32=0x10004 jump 10008"}, /* bcl 20,31,.+8 */
    };
    ASSERT_DECODINGS(ppc(), ppc_cases);
    static const struct decoding ppc64le_cases[] = {
        {"0400804d", "r12=0x10004"}, /* lnia r12 */
    };
    ASSERT_DECODINGS(ppc64le(), ppc64le_cases);
}

TEST(the_no_op_after_a_call_is_no_padding)
{
    static const struct decoding ppc64le_cases[] = {
        {"09000048|00000060", ""},        /* bl .+8; nop */
        {"2000804e|00000060", "padding"}, /* blr; nop */
    };
    ASSERT_DECODINGS(ppc64le(), ppc64le_cases);
}

TEST(jump_tables)
{
    static const struct decoding ppc64le_cases[] = {
        {"06000328", "limit 7"},                    /* cmplwi r3,6 */
        {"88176978", "t=0+r3<<2 r9=t&17179869180"}, /* rldic r9,r3,2,30 */
        {"aa4a2a7d", "t=r10+r9 r9=[t]:s4"},         /* lwax r9,r10,r9 */
        {"a603297d", "r33=r9"},                     /* mtctr r9 */
    };
    ASSERT_DECODINGS(ppc64le(), ppc64le_cases);
}

TEST(prefixed_instructions)
{
    static const struct decoding ppc64le_cases[] = {
        {"00001004000180e5", "r12=[0x10100]:8"},  /* pld r12,0x100(0),1 */
        {"feff030660792138", "r1=r1-100000"},     /* paddi r1,r1,-100000,0 */
        {"010000047011e1f7", "[r1+70000]:8=r31"}, /* pstd r31,70000(r1) */
        {"000000060400c381", "r14=[r3+4]:4"},     /* plwz r14,4(r3) */
        {"00000004000023c8", ""},                 /* plxv vs1,0(r3) */
    };
    ASSERT_DECODINGS(ppc64le(), ppc64le_cases);
}

TEST(other_writes_clobber)
{
    static const struct decoding ppc64le_cases[] = {
        {"d221c37d", "r14=?"},       /* mulld r14,r3,r4 */
        {"36206f7c", "r15=?"},       /* sld r15,r3,r4 */
        {"00407078", "r16=?"},       /* rotldi r16,r3,8 */
        {"6600317c", "r17=?"},       /* mfvsrd r17,vs1 */
        {"6601317c", ""},            /* mtvsrd vs1,r17 */
        {"0d0e4312", "r18=?"},       /* vextublx r18,r3,v1 */
        {"73216312", "r19=?"},       /* maddld r19,r3,r4,r5 */
        {"000083e2", "r20=? r21=?"}, /* lq r20,0(r3) */
        {"080036cc", "r22=r22+8"},   /* lfdu f1,8(r22) */
        {"a818e07e", "r23=?"},       /* ldarx r23,0,r3 */
        /* scv 0 */
        {"01000044",
         "r0=? r3=? r4=? r5=? r6=? r7=? r8=? r9=? r10=? r11=? r12=? r32=? r33=? syscall"},
    };
    ASSERT_DECODINGS(ppc64le(), ppc64le_cases);
}

TEST(data_is_refused)
{
    static const struct decoding ppc64_cases[] = {
        {"00000000", "invalid"}, /* the start of a traceback table */
        {"4c000024", "invalid"}, /* rfid */
    };
    ASSERT_DECODINGS(ppc64(), ppc64_cases);
}

TEST(calls_are_found_from_their_end)
{
    assert_true(ends_with_call(ppc64(), "48000009"));  /* bl .+8 */
    assert_true(ends_with_call(ppc64(), "4e800421"));  /* bctrl */
    assert_false(ends_with_call(ppc64(), "4e800420")); /* bctr */
    assert_false(ends_with_call(ppc64(), "34630001")); /* addic. r3,r3,1 */
}

TEST(noise_is_decoded_safely)
{
    assert_decodes_noise_safely(ppc64le());
    assert_decodes_noise_safely(ppc64());
    assert_decodes_noise_safely(ppc());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),
        cmocka_unit_test(branches),
        cmocka_unit_test(reading_the_pc_is_no_call),
        cmocka_unit_test(the_no_op_after_a_call_is_no_padding),
        cmocka_unit_test(jump_tables),
        cmocka_unit_test(prefixed_instructions),
        cmocka_unit_test(other_writes_clobber),
        cmocka_unit_test(data_is_refused),
        cmocka_unit_test(calls_are_found_from_their_end),
        cmocka_unit_test(noise_is_decoded_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
