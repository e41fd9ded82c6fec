/* Registers have their DWARF numbers: SP is r7 on x86-64 and r4 on i386. */
#include "support/decoding.h"
#include "support/unit.h"

static const struct us_arch *x86_64(void)
{
    return us_arch_by_name("x86_64", false);
}

static const struct us_arch *x86_32(void)
{
    return us_arch_by_name("i386", false);
}

TEST(frames)
{
    static const struct decoding x86_64_cases[] = {
        {"55", "[r7-8]:8=r6 r7=r7-8"},                      /* push %rbp */
        {"415c", "r12=[r7]:8 r7=r7+8"},                     /* pop %r12 */
        {"5c", "r7=[r7]:8"},                                /* pop %rsp */
        {"4889e5", "r6=r7"},                                /* mov %rsp,%rbp */
        {"4881ec00100000", "r7=r7-4096"},                   /* sub $4096,%rsp */
        {"4829c4", "r7=r7-r0"},                             /* sub %rax,%rsp */
        {"4883e4e0", "r7=r7&-32"},                          /* and $-32,%rsp */
        {"498d62f8", "r7=r10-8"},                           /* lea -8(%r10),%rsp */
        {"41ff72f8", "t=[r10-8]:8 [r7-8]:8=t r7=r7-8"},     /* push -8(%r10) */
        {"48895c2410", "[r7+16]:8=r3"},                     /* mov %rbx,16(%rsp) */
        {"c9", "r7=r6 r6=[r7]:8 r7=r7+8"},                  /* leave */
        {"c8200000", "[r7-8]:8=r6 r7=r7-8 r6=r7 r7=r7-32"}, /* enter $32,$0 */
        {"48871c24", "t=[r7]:8 [r7]:8=r3 r3=t"},            /* xchg %rbx,(%rsp) */
        {"f048830c2400", ""},                               /* lock orq $0,(%rsp) */
        {"48ff0424", "[r7]:8=?"},                           /* incq (%rsp) */
    };
    ASSERT_DECODINGS(x86_64(), x86_64_cases);
    static const struct decoding i386_cases[] = {
        {"53", "[r4-4]:4=r3 r4=r4-4"},                     /* push %ebx */
        {"666a01", "[r4-2]:2=? r4=r4-2"},                  /* pushw $1 */
        {"8d4c2404", "r1=r4+4"},                           /* lea 4(%esp),%ecx */
        {"c20400", "t=[r4]:4 r4=r4+4 return t popping 4"}, /* ret $4 */
    };
    ASSERT_DECODINGS(x86_32(), i386_cases);
}

TEST(branches)
{
    static const struct decoding x86_64_cases[] = {
        {"e81b000000", "call 10020"},          /* call .+0x20 */
        {"75ee", "if jump fff0"},              /* jne .-0x10 */
        {"0f8ffa0f0000", "if jump 11000"},     /* jg .+0x1000 */
        {"3effe0", "jump r0"},                 /* notrack jmp *%rax */
        {"ff5708", "t=[r5+8]:8 call t"},       /* call *8(%rdi) */
        {"f3c3", "t=[r7]:8 r7=r7+8 return t"}, /* rep ret */
        {"0f05", "r0=? r2=? r11=? syscall"},   /* syscall */
        {"0f0b", "trap"},                      /* ud2 */
        {"cc", "padding trap"},                /* int3 */
        {"660f1f0400", "padding"},             /* nopw 0(%rax,%rax,1) */
        {"f30f1efa", ""},                      /* endbr64 */
    };
    ASSERT_DECODINGS(x86_64(), x86_64_cases);
    static const struct decoding i386_cases[] = {
        {"65ff1510000000", "t=? call t"}, /* call *%gs:0x10 */
        {"cd80", "r0=? syscall"},         /* int $0x80 */
        {"e2fe", "if r1=? jump 10000"},   /* loop . */
    };
    ASSERT_DECODINGS(x86_32(), i386_cases);
}

TEST(jump_tables)
{
    static const struct decoding x86_64_cases[] = {
        {"83ff06", "limit 7"},                               /* cmp $6,%edi */
        {"488d1500010000", "r1=0x10107"},                    /* lea 0x100(%rip),%rdx */
        {"48630482", "t=r1+r0<<2 r0=[t]:s4"},                /* movslq (%rdx,%rax,4),%rax */
        {"ff24c500200000", "t=0+r0<<3 t=[t+8192]:8 jump t"}, /* jmp *0x2000(,%rax,8) */
    };
    ASSERT_DECODINGS(x86_64(), x86_64_cases);
}

TEST(reading_the_pc_is_no_call)
{
    static const struct decoding i386_cases[] = {
        {"e800000000/8b1c24c3", "r3=0x10005"},             /* call .+5; mov (%esp),%ebx; ret */
        {"e800000000/5b", "t=0x10005 [r4-4]:4=t r4=r4-4"}, /* call .+5; pop %ebx */
        {"e800000000/53", "call 10005"},                   /* call .+5; push %ebx */
    };
    ASSERT_DECODINGS(x86_32(), i386_cases);
}

TEST(the_head_of_a_plt_drops_two_words)
{
    static const struct decoding x86_64_cases[] = {
        /* push 0x100(%rip); jmp *0x102(%rip) */
        {"ff3500010000|ff2502010000", "t=[0x10108]:8 r7=r7+16 jump t"},
        /* push 0x100(%rip); bnd jmp *0x101(%rip) */
        {"ff3500010000|f2ff2501010000", "t=[0x10108]:8 r7=r7+16 jump t"},
        /* push 0x100(%rip); jmp *0x200(%rip) */
        {"ff3500010000|ff2500020000", "t=[0x10206]:8 jump t"},
    };
    ASSERT_DECODINGS(x86_64(), x86_64_cases);
    static const struct decoding i386_cases[] = {
        /* {disp32} push 4(%ebx); {disp32} jmp *8(%ebx) */
        {"ffb304000000|ffa308000000", "t=[r3+8]:4 r4=r4+8 jump t"},
    };
    ASSERT_DECODINGS(x86_32(), i386_cases);
}

TEST(apx)
{
    static const struct decoding cases[] = {
        {"d50853", "[r7-8]:8=r3 r7=r7-8"},                             /* pushp %rbx */
        {"62d40418fff6", "[r7-8]:8=r15 r7=r7-8 [r7-8]:8=r14 r7=r7-8"}, /* push2 %r14,%r15 */
        {"62d40c188fc7", "r14=[r7]:8 r7=r7+8 r15=[r7]:8 r7=r7+8"},     /* pop2 %r15,%r14 */
        {"d54889c5", "r6=r16"},                                        /* mov %r16,%rbp */
        {"d51889dc", "r20=r3"},                                        /* mov %rbx,%r20 */
        {"d53a8b5ca108", "t=r17+r28<<2 r3=[t+8]:8"},                   /* mov 8(%r17,%r28,4),%rbx */
        {"d511ffd0", "call r24"},                                      /* call *%r24 */
        {"d500a18877665544332211", "jump t"},                          /* jmpabs */
        {"62f4fc0c83ec18", "r7=r7-24"},                                /* {nf} sub $24,%rsp */
        {"62f4d41883c408", "r6=r7+8"},                                 /* add $8,%rsp,%rbp */
        {"62f4e41801c1", "r3=?"},                                      /* add %rax,%rcx,%rbx */
        {"d54869d8e8030000", "r19=?"},                                 /* imul $1000,%rax,%r19 */
        {"62f47d186bd803", "r3=?"},                                    /* imulzu $3,%ax,%bx */
        {"62f47f1844c3", "r3=?"},                                      /* setzue %bl */
        {"62f4140481fb2c010000", ""},                                  /* ccmpe $300,%ebx */
        {"62f40405f6c301", ""},                                        /* ctestne $1,%bl */
        {"62f4fc0c44c3", "r3=?"},                                      /* cfcmove %rax,%rbx */
        {"62f49c1844c8", "r12=?"},                                     /* cmove %rax,%rcx,%r12 */
        {"62fce418c1e003", "r3=?"},                                    /* shl $3,%r16,%rbx */
        {"f3d598b8d8", "r3=?"},                                        /* popcnt %r16,%rbx */
        {"62f4fc0cf5d8", "r3=?"},                                      /* {nf} lzcnt %rax,%rbx */
        {"62f4fc0cf7e3", "r0=? r1=?"},                                 /* {nf} mul %rbx */
        {"62f2dc00f3c8", "r20=?"},                                     /* blsr %rax,%r20 */
        {"62f9fd087ec3", "r19=?"},                                     /* vmovq %xmm0,%r19 */
        {"62f97c08100c24", ""},                                        /* vmovups (%r20),%xmm1 */
    };
    ASSERT_DECODINGS(x86_64(), cases);
}

TEST(a_retpoline_is_a_jump)
{
    static const struct decoding cases[] = {
        {"e807000000/f3900faee8ebf9c3", "[r7-8]:8=? r7=r7-8 jump 1000c"}, /* call; pause; lfence */
        {"e801000000/cc4c891c24c3", "[r7-8]:8=? r7=r7-8 jump 10006"}, /* call; mov %r11,(%rsp) */
        {"4c891c24|c3", "t=[r7]:8 r7=r7+8 jump t"},                   /* mov %r11,(%rsp); ret */
    };
    ASSERT_DECODINGS(x86_64(), cases);
}

TEST(other_writes_clobber)
{
    static const struct decoding x86_64_cases[] = {
        {"b501", "r2=?"},                /* mov $1,%ch */
        {"40b501", "r6=?"},              /* mov $1,%bpl */
        {"83c301", "r3=?"},              /* add $1,%ebx */
        {"31ed", "r6=0"},                /* xor %ebp,%ebp */
        {"480f45e8", "r6=?"},            /* cmovne %rax,%rbp */
        {"0fa2", "r0=? r1=? r2=? r3=?"}, /* cpuid */
        {"f3a4", "r2=? r4=? r5=?"},      /* rep movsb */
        {"48f7f3", "r0=? r1=?"},         /* div %rbx */
        {"c462e3f6e0", "r3=? r12=?"},    /* mulx %rax,%rbx,%r12 */
        {"c4e290f3c8", "r13=?"},         /* blsr %rax,%r13 */
        {"c5fdd7ec", "r6=?"},            /* vpmovmskb %ymm4,%ebp */
        {"c5fb93d9", "r3=?"},            /* kmovd %k1,%ebx */
        {"c4c3f916c601", "r14=?"},       /* vpextrq $1,%xmm0,%r14 */
        {"660f3a63d100", "r2=?"},        /* pcmpistri $0,%xmm1,%xmm2 */
        {"64488b1c2528000000", "r3=?"},  /* mov %fs:0x28,%rbx */
    };
    ASSERT_DECODINGS(x86_64(), x86_64_cases);
}

TEST(lengths)
{
    static const struct decoding x86_64_cases[] = {
        {"49bf8877665544332211", "r15=0x1122334455667788"}, /* movabs $0x1122334455667788,%r15 */
        {"a08877665544332211", "r0=?"},                     /* movabs 0x1122334455667788,%al */
        {"66f74458083412", ""},                             /* testw $0x1234,8(%rax,%rbx,2) */
        {"c5f877", ""},                                     /* vzeroupper */
        {"c4c17d70a50010000001", ""},                       /* vpshufd $1,0x1000(%r13),%ymm4 */
        /* vpternlogd $0xde,0x41(%rsp,%r9,8),%zmm20,%zmm4{%k1} */
        {"62b35d4125a4cc41000000de", ""},
        {"62f56c4858e1", ""}, /* vaddph %zmm1,%zmm2,%zmm4 */
        {"8fe878c2e103", ""}, /* vprotd $3,%xmm1,%xmm4 */
        {"660f78c40201", ""}, /* extrq $1,$2,%xmm4 */
    };
    ASSERT_DECODINGS(x86_64(), x86_64_cases);
    static const struct decoding i386_cases[] = {
        {"678b803412", "r0=?"}, /* mov 0x1234(%bx,%si),%eax */
        {"c418", "r3=?"},       /* les (%eax),%ebx */
        {"c5edefe1", ""},       /* vpxor %ymm1,%ymm2,%ymm4 */
        {"45", "r5=?"},         /* inc %ebp */
    };
    ASSERT_DECODINGS(x86_32(), i386_cases);
}

TEST(data_is_refused)
{
    static const struct decoding x86_64_cases[] = {
        {"0000", "invalid"},                             /* filler */
        {"06", "invalid"},                               /* push %es, gone in 64-bit mode */
        {"ffff", "invalid"},                             /* no such member of the group */
        {"d51874fe", "invalid"},                         /* REX2 before a branch */
        {"66666666666666666666666666666690", "invalid"}, /* too long */
    };
    ASSERT_DECODINGS(x86_64(), x86_64_cases);
}

TEST(calls_are_found_from_their_end)
{
    assert_true(ends_with_call(x86_64(), "e81b000000"));     /* call .+0x20 */
    assert_true(ends_with_call(x86_64(), "41ffd3"));         /* call *%r11 */
    assert_true(ends_with_call(x86_64(), "ff94d800100000")); /* call *0x1000(%rax,%rbx,8) */
    assert_false(ends_with_call(x86_64(), "ffe0"));          /* jmp *%rax */
    assert_false(ends_with_call(x86_64(), "e81b00000090"));  /* call .+0x20; nop */
}

TEST(noise_is_decoded_safely)
{
    assert_decodes_noise_safely(x86_64());
    assert_decodes_noise_safely(x86_32());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),
        cmocka_unit_test(branches),
        cmocka_unit_test(jump_tables),
        cmocka_unit_test(reading_the_pc_is_no_call),
        cmocka_unit_test(the_head_of_a_plt_drops_two_words),
        cmocka_unit_test(other_writes_clobber),
        cmocka_unit_test(apx),
        cmocka_unit_test(a_retpoline_is_a_jump),
        cmocka_unit_test(lengths),
        cmocka_unit_test(data_is_refused),
        cmocka_unit_test(calls_are_found_from_their_end),
        cmocka_unit_test(noise_is_decoded_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
