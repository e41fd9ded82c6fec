/* SP is r31. */
#include "support/decoding.h"
#include "support/unit.h"

static const struct us_arch *aarch64(void)
{
    return us_arch_by_name("aarch64", false);
}

TEST(frames)
{
    static const struct decoding aarch64_cases[] = {
        {"fd7bbea9", "[r31-32]:8=r29 [r31-24]:8=r30 r31=r31-32"}, /* stp x29, x30, [sp, -32]! */
        {"fd7bc2a8", "r29=[r31]:8 r30=[r31+8]:8 r31=r31+32"},     /* ldp x29, x30, [sp], 32 */
        {"000440a9", "r1=[r0+8]:8 r0=[r0]:8"},                    /* ldp x0, x1, [x0] */
        {"f30b00f9", "[r31+16]:8=r19"},                           /* str x19, [sp, 16] */
        {"fe0741f8", "r30=[r31]:8 r31=r31+16"},                   /* ldr x30, [sp], 16 */
        {"e007bead", "r31=r31-64"},                               /* stp q0, q1, [sp, -64]! */
        {"e80f1ffc", "r31=r31-16"},                               /* str d8, [sp, -16]! */
        {"fd030091", "r29=r31"},                                  /* mov x29, sp */
        {"ff0b40d1", "r31=r31-8192"},                             /* sub sp, sp, 2, lsl 12 */
        {"0c1791d2", "r12=0x88b8"},                               /* mov x12, 35000 */
        {"2c00a0f2", "r12=r12&-4294901761 r12=r12|65536"},        /* movk x12, 1, lsl 16 */
        {"ff632ccb", "r31=r31-r12"},                              /* sub sp, sp, x12 */
        {"3fe57a92", "r31=r9&-64"},                               /* and sp, x9, -64 */
        {"ff2720d9", "r31=r31+32"},                               /* stg sp, [sp], 32 */
    };
    ASSERT_DECODINGS(aarch64(), aarch64_cases);
}

TEST(scalable_frames_lose_sp)
{
    static const struct decoding aarch64_cases[] = {
        {"df573f04", "r31=?"}, /* addvl sp, sp, -2 */
        {"f3e32004", "r19=?"}, /* cntb x19 */
        {"34a0e105", "r20=?"}, /* lastb x20, p0, z1.d */
        {"35882c25", "r21=?"}, /* incp x21, p1.b */
        {"3f00e204", ""},      /* add z31.d, z1.d, z2.d */
    };
    ASSERT_DECODINGS(aarch64(), aarch64_cases);
}

TEST(branches)
{
    static const struct decoding aarch64_cases[] = {
        {"08000094", "call 10020"},    /* bl .+0x20 */
        {"81ffff54", "if jump fff0"},  /* b.ne .-16 */
        {"c0ff47b6", "if jump fff8"},  /* tbz x0, 40, .-8 */
        {"40000034", "if jump 10008"}, /* cbz w0, .+8 */
        {"60003fd6", "call r3"},       /* blr x3 */
        {"e0015fd6", "return r15"},    /* ret x15 */
        {"810002f4", "if jump 10010"}, /* cbgt x1, x2, .+16 */
        {"c1bfc175", "if jump fff8"},  /* cbeq w1, 3, .-8 */
        {"010000d4", "r0=? syscall"},  /* svc 0 */
        {"007d20d4", "trap"},          /* brk 1000 */
        {"1f2003d5", "padding"},       /* nop */
        {"5f2403d5", ""},              /* bti c */
    };
    ASSERT_DECODINGS(aarch64(), aarch64_cases);
}

TEST(pointer_authentication)
{
    static const struct decoding aarch64_cases[] = {
        {"3f2303d5", "r30=signed"},            /* paciasp */
        {"ff2303d5", "r30=signed"},            /* autibsp */
        {"fe03c1da", "r30=signed"},            /* pacia x30, sp */
        {"ff0f5fd6", "r30=signed return r30"}, /* retab */
        {"1f000055", "r30=signed return r30"}, /* retaasppc . */
        {"3f002055", "r30=signed return r30"}, /* retabsppc .-4 */
        {"e20b5fd6", "r30=signed return r30"}, /* retaasppcr x2 */
        {"1f0080f3", "r30=signed"},            /* autiasppc . */
        {"fea3c1da", "r30=signed"},            /* paciasppc */
        {"22083fd7", "call r1"},               /* blraa x1, x2 */
        {"1f0a1fd6", "jump r16"},              /* braaz x16 */
    };
    ASSERT_DECODINGS(aarch64(), aarch64_cases);
}

TEST(jump_tables)
{
    static const struct decoding aarch64_cases[] = {
        {"1f180071", "limit 7"},    /* cmp w0, 6 */
        {"01020010", "r1=0x10040"}, /* adr x1, .+0x40 */
        {"01000090", "r1=0x10000"}, /* adrp x1, . */
        /* ldrb w0, [x1, w0, uxtw]; adr x1, .; add x0, x1, w0, sxtb 2; br x0 */
        {"20486038/010000102088208b00001fd6", "t=r1+index r0=[t]:s1"},
        {"20a8208b/00001fd6", "r0=r1+r0<<2"},  /* add x0, x1, w0, sxth 2; br x0 */
        {"20a8208b/c0035fd6", "r0=?"},         /* add x0, x1, w0, sxth 2; ret */
        {"2b696838", "t=r9+index r11=[t]:1"},  /* ldrb w11, [x9, x8] */
        {"2b79a8b8", "t=r9+r8<<2 r11=[t]:s4"}, /* ldrsw x11, [x9, x8, lsl 2] */
    };
    ASSERT_DECODINGS(aarch64(), aarch64_cases);
}

TEST(the_head_of_a_plt_pops_what_it_pushed)
{
    static const struct decoding aarch64_cases[] = {
        /* stp x16, x30, [sp, -16]!; nop; nop; nop; br x17 */
        {"f07bbfa91f2003d51f2003d51f2003d5|20021fd6", "r30=[r31+8]:8 r31=r31+16 jump r17"},
        /* nop; nop; nop; nop; br x17 */
        {"1f2003d51f2003d51f2003d51f2003d5|20021fd6", "jump r17"},
    };
    ASSERT_DECODINGS(aarch64(), aarch64_cases);
}

TEST(other_writes_clobber)
{
    static const struct decoding aarch64_cases[] = {
        {"73060011", "r19=?"},             /* add w19, w19, 1 */
        {"1d00819a", "r29=?"},             /* csel x29, x0, x1, eq */
        {"041841fa", ""},                  /* ccmp x0, 1, 4, ne */
        {"3f0002eb", ""},                  /* cmp x1, x2 */
        {"20fc13c8", "r19=?"},             /* stlxr w19, x0, [x1] */
        {"027c3448", "r20=? r21=?"},       /* casp x20, x21, x2, x3, [x0] */
        {"360020f8", "r22=?"},             /* ldadd x0, x22, [x1] */
        {"1700669e", "r23=?"},             /* fmov x23, d0 */
        {"1700679e", ""},                  /* fmov d23, x0 */
        {"183c030e", "r24=?"},             /* umov w24, v0.b[1] */
        {"59d03bd5", "r25=?"},             /* mrs x25, tpidr_el0 */
        {"4073df4c", "r26=?"},             /* ld1 {v0.16b}, [x26], 16 */
        {"b3061419", "r19=? r20=? r21=?"}, /* cpyfp [x19]!, [x20]!, x21! */
        {"000080f9", ""},                  /* prfm pldl1keep, [x0] */
    };
    ASSERT_DECODINGS(aarch64(), aarch64_cases);
}

TEST(data_is_refused)
{
    static const struct decoding aarch64_cases[] = {
        {"00000000", "invalid"}, /* udf 0 */
        {"e0039fd6", "invalid"}, /* eret */
        {"020000d4", "invalid"}, /* hvc 0 */
    };
    ASSERT_DECODINGS(aarch64(), aarch64_cases);
}

TEST(calls_are_found_from_their_end)
{
    assert_true(ends_with_call(aarch64(), "02000094"));  /* bl .+8 */
    assert_true(ends_with_call(aarch64(), "00003fd6"));  /* blr x0 */
    assert_true(ends_with_call(aarch64(), "010c3fd7"));  /* blrab x0, x1 */
    assert_false(ends_with_call(aarch64(), "02000014")); /* b .+8 */
    assert_false(ends_with_call(aarch64(), "00001fd6")); /* br x0 */
}

TEST(noise_is_decoded_safely)
{
    assert_decodes_noise_safely(aarch64());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),
        cmocka_unit_test(scalable_frames_lose_sp),
        cmocka_unit_test(branches),
        cmocka_unit_test(pointer_authentication),
        cmocka_unit_test(jump_tables),
        cmocka_unit_test(the_head_of_a_plt_pops_what_it_pushed),
        cmocka_unit_test(other_writes_clobber),
        cmocka_unit_test(data_is_refused),
        cmocka_unit_test(calls_are_found_from_their_end),
        cmocka_unit_test(noise_is_decoded_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
