/* The length, the flow and the written registers of ARM and RISC-V instructions. */
#include "arch/insn.h"
#include "support/decoding.h"
#include "support/listing.h"
#include "support/unit.h"
#include "unwind/code/machine.h"

#define R(number) (UINT64_C(1) << (number))

struct sample {
    const char *encoding, *assembly;
    uint64_t writes;
    enum us_flow flow;
};

static struct us_code load(struct test_listing *listing, enum test_isa isa, const char *encoding)
{
    test_load_listing(listing, isa, &(struct test_line){.encoding = encoding}, 1);
    return (struct us_code){.arch = listing->module.arch,
                            .bytes = listing->segment.bytes,
                            .address = TEST_CODE_ADDRESS,
                            .compact = isa == TEST_THUMB};
}

static void check(enum test_isa isa, const struct sample *samples, size_t count)
{
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        struct test_listing listing;
        struct us_code code = load(&listing, isa, sample->encoding);
        struct us_insn insn;
        if (!us_decode(&code, &insn) || insn.length != code.bytes.size ||
            insn.flow != sample->flow ||
            (us_insn_writes(&insn) & ~R(US_REG_TEMP)) != sample->writes)
            fail_msg("%s", sample->assembly);
        code.bytes.size--;
        if (us_decode(&code, &insn))
            fail_msg("%s, cut short", sample->assembly);
    }
}

TEST(arm_instructions)
{
    static const struct sample samples[] = {
        {"e08101a2", "add r0, r1, r2, lsr #3", R(0), US_FLOW_NEXT},
        {"e3100001", "tst r0, #1", 0, US_FLOW_NEXT},
        {"e1500001", "cmp r0, r1", 0, US_FLOW_NEXT},
        {"e3019234", "movw r9, #0x1234", R(9), US_FLOW_NEXT},
        {"e3419234", "movt r9, #0x1234", R(9), US_FLOW_NEXT},
        {"e0214392", "mla r1, r2, r3, r4", R(1), US_FLOW_NEXT},
        {"e0854796", "umull r4, r5, r6, r7", R(4) | R(5), US_FLOW_NEXT},
        {"e1454786", "smlalbb r4, r5, r6, r7", R(4) | R(5), US_FLOW_NEXT},
        {"e754f615", "smmul r4, r5, r6", R(4), US_FLOW_NEXT},
        {"e714f615", "sdiv r4, r5, r6", R(4), US_FLOW_NEXT},
        {"e16f8f10", "clz r8, r0", R(8), US_FLOW_NEXT},
        {"e7e381d0", "ubfx r8, r0, #3, #4", R(8), US_FLOW_NEXT},
        {"e6508f91", "uadd8 r8, r0, r1", R(8), US_FLOW_NEXT},
        {"e4d54001", "ldrb r4, [r5], #1", R(4) | R(5), US_FLOW_NEXT},
        {"e19540f6", "ldrsh r4, [r5, r6]", R(4), US_FLOW_NEXT},
        {"e16540b2", "strh r4, [r5, #-2]!", R(5), US_FLOW_NEXT},
        {"e1e640d8", "ldrd r4, r5, [r6, #8]!", R(4) | R(5) | R(6), US_FLOW_NEXT},
        {"e16d40f8", "strd r4, r5, [sp, #-8]!", R(13), US_FLOW_NEXT},
        {"e1954f9f", "ldrex r4, [r5]", R(4), US_FLOW_NEXT},
        {"e1856f94", "strex r6, r4, [r5]", R(6), US_FLOW_NEXT},
        {"e1b64f9f", "ldrexd r4, r5, [r6]", R(4) | R(5), US_FLOW_NEXT},
        {"e1c56f94", "strexb r6, r4, [r5]", R(6), US_FLOW_NEXT},
        {"e8b00110", "ldm r0!, {r4, r8}", R(0) | R(4) | R(8), US_FLOW_NEXT},
        {"e9200110", "stmdb r0!, {r4, r8}", R(0), US_FLOW_NEXT},
        {"f5d0f040", "pld [r0, #64]", 0, US_FLOW_NEXT},
        {"f57ff05b", "dmb ish", 0, US_FLOW_NEXT},
        {"ee1d4f70", "mrc p15, 0, r4, c13, c0, 3", R(4), US_FLOW_NEXT},
        {"ec554b10", "vmov r4, r5, d0", R(4) | R(5), US_FLOW_NEXT},
        {"ec454b10", "vmov d0, r4, r5", 0, US_FLOW_NEXT},
        {"ee104a10", "vmov r4, s0", R(4), US_FLOW_NEXT},
        {"eef1fa10", "vmrs APSR_nzcv, fpscr", 0, US_FLOW_NEXT},
        {"ecb40b08", "vldmia r4!, {d0-d3}", R(4), US_FLOW_NEXT},
        {"f424070d", "vld1.8 {d0}, [r4]!", R(4), US_FLOW_NEXT},
        {"f404070f", "vst1.8 {d0}, [r4]", 0, US_FLOW_NEXT},
        {"f2220844", "vadd.i32 q0, q1, q2", 0, US_FLOW_NEXT},
        {"ef000000", "svc #0", R(0), US_FLOW_SYSCALL},
        {"e7f000f0", "udf #0", 0, US_FLOW_TRAP},
        {"ebfffffe", "bl .", 0, US_FLOW_CALL},
        {"e12fff33", "blx r3", 0, US_FLOW_CALL},
        {"e12fff13", "bx r3", 0, US_FLOW_JUMP},
        {"e593f004", "ldr pc, [r3, #4]", 0, US_FLOW_JUMP},
        {"e12fff1e", "bx lr", 0, US_FLOW_RETURN},
        {"e1a0f00e", "mov pc, lr", 0, US_FLOW_RETURN},
        {"e49df004", "ldr pc, [sp], #4", R(13), US_FLOW_RETURN},
    };
    check(TEST_ARM, samples, US_COUNT_OF(samples));
}

TEST(thumb_instructions)
{
    static const struct sample samples[] = {
        {"eb0100d2", "add r0, r1, r2, lsr #3", R(0), US_FLOW_NEXT},
        {"f0100f01", "tst r0, #1", 0, US_FLOW_NEXT},
        {"4288", "cmp r0, r1", 0, US_FLOW_NEXT},
        {"f2412934", "movw r9, #0x1234", R(9), US_FLOW_NEXT},
        {"f2c12934", "movt r9, #0x1234", R(9), US_FLOW_NEXT},
        {"fb024103", "mla r1, r2, r3, r4", R(1), US_FLOW_NEXT},
        {"fba64507", "umull r4, r5, r6, r7", R(4) | R(5), US_FLOW_NEXT},
        {"fbc64587", "smlalbb r4, r5, r6, r7", R(4) | R(5), US_FLOW_NEXT},
        {"fb55f406", "smmul r4, r5, r6", R(4), US_FLOW_NEXT},
        {"fb95f4f6", "sdiv r4, r5, r6", R(4), US_FLOW_NEXT},
        {"fab0f880", "clz r8, r0", R(8), US_FLOW_NEXT},
        {"f3c008c3", "ubfx r8, r0, #3, #4", R(8), US_FLOW_NEXT},
        {"fa80f841", "uadd8 r8, r0, r1", R(8), US_FLOW_NEXT},
        {"f8154b01", "ldrb r4, [r5], #1", R(4) | R(5), US_FLOW_NEXT},
        {"5fac", "ldrsh r4, [r5, r6]", R(4), US_FLOW_NEXT},
        {"f8254d02", "strh r4, [r5, #-2]!", R(5), US_FLOW_NEXT},
        {"e9f64502", "ldrd r4, r5, [r6, #8]!", R(4) | R(5) | R(6), US_FLOW_NEXT},
        {"e96d4502", "strd r4, r5, [sp, #-8]!", R(13), US_FLOW_NEXT},
        {"e8554f00", "ldrex r4, [r5]", R(4), US_FLOW_NEXT},
        {"e8454600", "strex r6, r4, [r5]", R(6), US_FLOW_NEXT},
        {"e8d6457f", "ldrexd r4, r5, [r6]", R(4) | R(5), US_FLOW_NEXT},
        {"e8c54f46", "strexb r6, r4, [r5]", R(6), US_FLOW_NEXT},
        {"e8b00110", "ldm r0!, {r4, r8}", R(0) | R(4) | R(8), US_FLOW_NEXT},
        {"e9200110", "stmdb r0!, {r4, r8}", R(0), US_FLOW_NEXT},
        {"f890f040", "pld [r0, #64]", 0, US_FLOW_NEXT},
        {"f3bf8f5b", "dmb ish", 0, US_FLOW_NEXT},
        {"ee1d4f70", "mrc p15, 0, r4, c13, c0, 3", R(4), US_FLOW_NEXT},
        {"ec554b10", "vmov r4, r5, d0", R(4) | R(5), US_FLOW_NEXT},
        {"ec454b10", "vmov d0, r4, r5", 0, US_FLOW_NEXT},
        {"ee104a10", "vmov r4, s0", R(4), US_FLOW_NEXT},
        {"eef1fa10", "vmrs APSR_nzcv, fpscr", 0, US_FLOW_NEXT},
        {"ecb40b08", "vldmia r4!, {d0-d3}", R(4), US_FLOW_NEXT},
        {"f924070d", "vld1.8 {d0}, [r4]!", R(4), US_FLOW_NEXT},
        {"f904070f", "vst1.8 {d0}, [r4]", 0, US_FLOW_NEXT},
        {"ef220844", "vadd.i32 q0, q1, q2", 0, US_FLOW_NEXT},
        {"df00", "svc #0", R(0), US_FLOW_SYSCALL},
        {"de00", "udf #0", 0, US_FLOW_TRAP},
        {"f7fffffe", "bl .", 0, US_FLOW_CALL},
        {"4798", "blx r3", 0, US_FLOW_CALL},
        {"4718", "bx r3", 0, US_FLOW_JUMP},
        {"f8d3f004", "ldr pc, [r3, #4]", 0, US_FLOW_JUMP},
        {"4770", "bx lr", 0, US_FLOW_RETURN},
        {"46f7", "mov pc, lr", 0, US_FLOW_RETURN},
        {"f85dfb04", "ldr pc, [sp], #4", R(13), US_FLOW_RETURN},
    };
    check(TEST_THUMB, samples, US_COUNT_OF(samples));
}

TEST(riscv_instructions)
{
    static const struct sample samples[] = {
        {"123454b7", "lui s1, 0x12345", R(9), US_FLOW_NEXT},
        {"0645091b", "addiw s2, a0, 100", R(18), US_FLOW_NEXT},
        {"048e", "slli s1, s1, 3", R(9), US_FLOW_NEXT},
        {"848d", "srai s1, s1, 3", R(9), US_FLOW_NEXT},
        {"8ce9", "and s1, s1, a0", R(9), US_FLOW_NEXT},
        {"02b509bb", "mulw s3, a0, a1", R(19), US_FLOW_NEXT},
        {"00154983", "lbu s3, 1(a0)", R(19), US_FLOW_NEXT},
        {"4144", "lw s1, 4(a0)", R(9), US_FLOW_NEXT},
        {"4992", "lw s3, 4(sp)", R(19), US_FLOW_NEXT},
        {"0800", "addi s0, sp, 16", R(8), US_FLOW_NEXT},
        {"7141", "addi sp, sp, -496", R(2), US_FLOW_NEXT},
        {"e500", "sd s0, 8(a0)", 0, US_FLOW_NEXT},
        {"2422", "fld fs0, 8(sp)", 0, US_FLOW_NEXT},
        {"02b574d3", "fadd.d fs1, fa0, fa1", 0, US_FLOW_NEXT},
        {"a2b524d3", "feq.d s1, fa0, fa1", R(9), US_FLOW_NEXT},
        {"c22574d3", "fcvt.l.d s1, fa0", R(9), US_FLOW_NEXT},
        {"e20504d3", "fmv.x.d s1, fa0", R(9), US_FLOW_NEXT},
        {"d22574d3", "fcvt.d.l fs1, a0", 0, US_FLOW_NEXT},
        {"00a5b4af", "amoadd.d s1, a0, (a1)", R(9), US_FLOW_NEXT},
        {"003024f3", "frcsr s1", R(9), US_FLOW_NEXT},
        {"0ff0000f", "fence", 0, US_FLOW_NEXT},
        {"00b50033", "add zero, a0, a1", 0, US_FLOW_NEXT},
        {"00000073", "ecall", R(10), US_FLOW_SYSCALL},
        {"9002", "ebreak", 0, US_FLOW_TRAP},
        {"000000ef", "jal .", 0, US_FLOW_CALL},
        {"008080e7", "jalr 8(ra)", 0, US_FLOW_CALL},
        {"8782", "jr a5", 0, US_FLOW_JUMP},
        {"e101", "bnez a0, .", 0, US_FLOW_JUMP},
        {"8082", "ret", 0, US_FLOW_RETURN},
    };
    check(TEST_RISCV, samples, US_COUNT_OF(samples));
}

TEST(branches_reach_their_targets)
{
    static const struct {
        enum test_isa isa;
        const char *encoding, *assembly;
        int64_t distance;
    } branches[] = {
        {TEST_ARM, "eafffb71", "b .-0x1234", -0x1234},
        {TEST_ARM, "1b048d13", "blne .+0x123454", 0x123454},
        {TEST_THUMB, "e564", "b.n .-0x534", -0x534},
        {TEST_THUMB, "d1ab", "bne.n .-0xa6", -0xa6},
        {TEST_THUMB, "b358", "cbz r0, .+0x5a", 0x5a},
        {TEST_THUMB, "f05a8ad1", "bne.w .+0x9a5a6", 0x9a5a6},
        {TEST_THUMB, "f47aaad1", "bne.w .-0x5a5a", -0x5a5a},
        {TEST_THUMB, "f1a5b52b", "b.w .+0x5a5a5a", 0x5a5a5a},
        {TEST_THUMB, "f7f5fd2b", "bl .-0xa5a6", -0xa5a6},
        {TEST_RISCV, "bb99", "c.j .-0x2aa", -0x2aa},
        {TEST_RISCV, "ab91", "c.j .+0x554", 0x554},
        {TEST_RISCV, "d939", "c.beqz a0, .-0xaa", -0xaa},
        {TEST_RISCV, "2ab545e3", "blt a0, a1, .+0xaaa", 0xaaa},
        {TEST_RISCV, "a5bf50ef", "jal .-0xa5a6", -0xa5a6},
        {TEST_RISCV, "5a45a0ef", "jal .+0x5a5a4", 0x5a5a4},
    };
    for (size_t i = 0; i < US_COUNT_OF(branches); i++) {
        struct test_listing listing;
        struct us_code code = load(&listing, branches[i].isa, branches[i].encoding);
        struct us_insn insn;
        if (!us_decode(&code, &insn) ||
            (int64_t)insn.target != TEST_CODE_ADDRESS + branches[i].distance)
            fail_msg("%s", branches[i].assembly);
    }
}

static void check_guesses(enum test_isa isa, const struct test_line *lines, size_t count)
{
    struct test_listing listing;
    test_load_listing(&listing, isa, lines, count);
    struct us_code code = {.arch = listing.module.arch, .bytes = listing.segment.bytes};
    for (size_t i = 0; i < count; i++) {
        code.address = TEST_CODE_ADDRESS + code.offset;
        if (us_arm_decoder.looks_compact(&code) != (isa == TEST_THUMB))
            fail_msg("%s", lines[i].assembly);
        code.offset += strlen(lines[i].encoding) / 2;
    }
}

TEST(conditional_runs_do_not_hide_the_instruction_set)
{
    static const struct test_line arm[] = {
        {"e2522008", "subs r2, r2, #8", NULL, NULL},
        {"28a31002", "stmcs r3!, {r1, ip}", NULL, NULL},
        {"22522008", "subscs r2, r2, #8", NULL, NULL},
        {"28a31002", "stmcs r3!, {r1, ip}", NULL, NULL},
        {"24c31001", "strbcs r1, [r3], #1", NULL, NULL},
        {"e12fff1e", "bx lr", NULL, NULL},
    };
    static const struct test_line thumb[] = {
        {"3a08", "subs r2, r2, #8", NULL, NULL},
        {"bf21", "itttt cs", NULL, NULL},
        {"e8a31002", "stmcs r3!, {r1, ip}", NULL, NULL},
        {"f1b20208", "subscs r2, r2, #8", NULL, NULL},
        {"e8a31002", "stmcs r3!, {r1, ip}", NULL, NULL},
        {"f8031b01", "strbcs r1, [r3], #1", NULL, NULL},
        {"4770", "bx lr", NULL, NULL},
    };
    check_guesses(TEST_ARM, arm, US_COUNT_OF(arm));
    check_guesses(TEST_THUMB, thumb, US_COUNT_OF(thumb));
}

TEST(floating_point_runs_do_not_hide_the_instruction_set)
{
    static const struct test_line arm[] = {
        {"e1a03000", "mov r3, r0", NULL, NULL},
        {"edd37a0e", "vldr s15, [r3, #56]", NULL, NULL},
        {"ee377aa5", "vadd.f32 s14, s15, s11", NULL, NULL},
        {"ed837a0e", "vstr s14, [r3, #56]", NULL, NULL},
        {"edd37a0e", "vldr s15, [r3, #56]", NULL, NULL},
        {"ee377aa5", "vadd.f32 s14, s15, s11", NULL, NULL},
        {"ed837a0e", "vstr s14, [r3, #56]", NULL, NULL},
        {"e2933008", "adds r3, #8", NULL, NULL},
        {"e12fff1e", "bx lr", NULL, NULL},
    };
    static const struct test_line thumb[] = {
        {"4603", "mov r3, r0", NULL, NULL},
        {"edd37a0e", "vldr s15, [r3, #56]", NULL, NULL},
        {"ee377aa5", "vadd.f32 s14, s15, s11", NULL, NULL},
        {"ed837a0e", "vstr s14, [r3, #56]", NULL, NULL},
        {"edd37a0e", "vldr s15, [r3, #56]", NULL, NULL},
        {"ee377aa5", "vadd.f32 s14, s15, s11", NULL, NULL},
        {"ed837a0e", "vstr s14, [r3, #56]", NULL, NULL},
        {"3308", "adds r3, #8", NULL, NULL},
        {"4770", "bx lr", NULL, NULL},
    };
    check_guesses(TEST_ARM, arm, US_COUNT_OF(arm));
    check_guesses(TEST_THUMB, thumb, US_COUNT_OF(thumb));
}

TEST(zcmp_is_decoded_only_in_binaries_that_name_it)
{
    static const struct decoding cases[] = {
        /* cm.push {ra, s0-s2}, -48 */
        {"76b8", "[r2-32]:8=r1 [r2-24]:8=r8 [r2-16]:8=r9 [r2-8]:8=r18 r2=r2-48"},
        {"42ba", "r1=[r2+8]:8 r2=r2+16"}, /* cm.pop {ra}, 16 */
        /* cm.popret {ra, s0}, 32 */
        {"56be", "r1=[r2+16]:8 r8=[r2+24]:8 r2=r2+32 t=r1 return t"},
        {"aaac", "r9=r10 r18=r11"}, /* cm.mvsa01 s1, s2 */
        {"7eac", "r10=r8 r11=r23"}, /* cm.mva01s s0, s7 */
    };
    static const uint8_t with[] = "rv64i2p1_zca1p0_zcmp1p0", without[] = "rv64i2p1_d2p2_c2p0";
    uint8_t (*extensions_of)(uint32_t, struct us_bytes) = us_riscv64.decoder->extensions_of;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_decoding(&us_riscv64, extensions_of(0, (struct us_bytes){with, sizeof with}),
                        cases[i]);
        assert_decoding(&us_riscv64, extensions_of(0, (struct us_bytes){without, sizeof without}),
                        (struct decoding){cases[i].hex, ""}); /* c.fsdsp */
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arm_instructions),
        cmocka_unit_test(thumb_instructions),
        cmocka_unit_test(riscv_instructions),
        cmocka_unit_test(zcmp_is_decoded_only_in_binaries_that_name_it),
        cmocka_unit_test(branches_reach_their_targets),
        cmocka_unit_test(conditional_runs_do_not_hide_the_instruction_set),
        cmocka_unit_test(floating_point_runs_do_not_hide_the_instruction_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
