/* Floating-point registers are r16 to r31, in the order of their DWARF numbers. */
#include "support/decoding.h"
#include "support/unit.h"

static const struct us_arch *s390x(void)
{
    return us_arch_by_name("s390x", true);
}

TEST(frames)
{
    static const struct decoding s390x_cases[] = {
        {"ebeff0700024", "[r15+112]:8=r14 [r15+120]:8=r15"},   /* stmg %r14,%r15,112(%r15) */
        {"ebeff1100004", "t=r15 r14=[t+272]:8 r15=[t+280]:8"}, /* lmg %r14,%r15,272(%r15) */
        {"ebf010000004", "t=r1 r15=[t]:8 r0=[t+8]:8"},         /* lmg %r15,%r0,0(%r1) */
        {"e3f0f748f771", "r15=r15-35000"},                     /* lay %r15,-35000(%r15) */
        {"a7fbff60", "r15=r15-160"},                           /* aghi %r15,-160 */
        {"c2f8fff0bdc0", "r15=r15-1000000"},                   /* agfi %r15,-1000000 */
        {"b90400bf", "r11=r15"},                               /* lgr %r11,%r15 */
        {"b90900f1", "r15=r15-r1"},                            /* sgr %r15,%r1 */
        {"a517fff8", "r1=r1&-8"},                              /* nill %r1,0xfff8 */
        {"b3c1002f", "r17=r15"},                               /* ldgr %f2,%r15 */
        {"b3cd00b1", "r11=r20"},                               /* lgdr %r11,%f1 */
        {"6080f0a0", "[r15+160]:8=r24"},                       /* std %f8,160(%r15) */
    };
    ASSERT_DECODINGS(s390x(), s390x_cases);
}

TEST(branches)
{
    static const struct decoding s390x_cases[] = {
        {"c0e500000010", "call 10020"},        /* brasl %r14,.+0x20 */
        {"0de1", "t=r1 call t"},               /* basr %r14,%r1 */
        {"07fe", "return r14"},                /* br %r14 */
        {"078e", "if return r14"},             /* ber %r14 */
        {"07f1", "jump r1"},                   /* br %r1 */
        {"c0f4ffffff80", "jump ff00"},         /* jg .-0x100 */
        {"a717fffc", "if r1=? jump fff8"},     /* brctg %r1,.-8 */
        {"ec1200086064", "if jump 10010"},     /* cgrjne %r1,%r2,.+16 */
        {"ec28e00000fc", "if t=r14 return t"}, /* cgibe %r2,0,0(%r14) */
        {"0a00", "r2=? syscall"},              /* svc 0 */
        {"a7f40001", "trap"},                  /* j .+2 */
        {"0707", "padding"},                   /* nopr %r7 */
    };
    ASSERT_DECODINGS(s390x(), s390x_cases);
}

TEST(reading_the_pc_is_no_call)
{
    static const struct decoding s390x_cases[] = {
        {"0d10", "r1=0x10002"},                 /* basr %r1,0 */
        {"a7d50006", "r13=0x10004 jump 1000c"}, /* bras %r13,.+12 */
        {"c05000000020", "r5=0x10040"},         /* larl %r5,.+0x40 */
    };
    ASSERT_DECODINGS(s390x(), s390x_cases);
}

TEST(jump_tables)
{
    static const struct decoding s390x_cases[] = {
        {"c22e00000006", "limit 7"},               /* clgfi %r2,6 */
        {"ec220010067d", "if limit 7 jump 10020"}, /* clgijh %r2,6,.+32 */
        {"eb220003000d", "r2=0+r2<<3"},            /* sllg %r2,%r2,3 */
        {"e32210000004", "t=r1+r2 r2=[t]:8"},      /* lg %r2,0(%r2,%r1) */
        {"47f21000", "t=r1+r2 t=t jump t"},        /* b 0(%r2,%r1) */
    };
    ASSERT_DECODINGS(s390x(), s390x_cases);
}

TEST(other_writes_clobber)
{
    static const struct decoding s390x_cases[] = {
        {"a7b80001", "r11=?"},               /* lhi %r11,1 */
        {"b90d0061", "r6=? r7=?"},           /* dsgr %r6,%r1 */
        {"a8680000", "r6=? r7=? r8=? r9=?"}, /* mvcle %r6,%r8,0 */
        {"98f12000", "r0=? r1=? r15=?"},     /* lm %r15,%r1,0(%r2) */
        {"dd0030004000", "r0=? r1=? r2=?"},  /* trt 0(1,%r3),0(%r4) */
        {"b3a950a0", "r10=?"},               /* cgdbr %r10,5,%f0 */
        {"b31a00f0", "r31=?"},               /* adbr %f15,%f0 */
        {"b31e4002", "r18=?"},               /* madbr %f4,%f0,%f2 */
        {"e7c100003021", "r12=?"},           /* vlgvg %r12,%v1,0 */
        {"e7f010000006", "r31=?"},           /* vl %v15,0(%r1) */
        {"e7f010000806", ""},                /* vl %v31,0(%r1) */
        {"e3b010000020", ""},                /* cg %r11,0(%r1) */
        {"ed0010000066", ""},                /* stey %f0,0(%r1) */
    };
    ASSERT_DECODINGS(s390x(), s390x_cases);
}

TEST(data_is_refused)
{
    static const struct decoding s390x_cases[] = {
        {"0000", "invalid"},     /* filler */
        {"82001000", "invalid"}, /* lpsw 0(%r1) */
    };
    ASSERT_DECODINGS(s390x(), s390x_cases);
}

TEST(calls_are_found_from_their_end)
{
    assert_true(ends_with_call(s390x(), "c0e500000004"));  /* brasl %r14,.+8 */
    assert_true(ends_with_call(s390x(), "0de1"));          /* basr %r14,%r1 */
    assert_false(ends_with_call(s390x(), "0d10"));         /* basr %r1,0 */
    assert_false(ends_with_call(s390x(), "c0f400000004")); /* jg .+8 */
}

TEST(noise_is_decoded_safely)
{
    assert_decodes_noise_safely(s390x());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),
        cmocka_unit_test(branches),
        cmocka_unit_test(reading_the_pc_is_no_call),
        cmocka_unit_test(jump_tables),
        cmocka_unit_test(other_writes_clobber),
        cmocka_unit_test(data_is_refused),
        cmocka_unit_test(calls_are_found_from_their_end),
        cmocka_unit_test(noise_is_decoded_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
