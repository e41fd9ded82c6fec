/* Code reading where the way out is not enough. The lines are written as in test_code.c. */
#include "support/listing.h"
#include "support/unit.h"

TEST(x86_functions_that_never_return_are_found_without_padding_between_them)
{
    static const struct test_line lines[] = {
        {"c3", "ret", NULL, NULL},
        {"53", "push %rbx", "sp+8 [-8]", NULL},
        {"ffd0", "call *%rax", "sp+16 [-8]", "sp+16 [-8]"},
        {"55", "push %rbp", "sp+8 [-8]", NULL},
        {"4889c3", "mov %rax, %rbx (ends in the byte of a ret)", "sp+16 [-8]", NULL},
        {"4883ec20", "sub $32, %rsp", "sp+16 [-8]", NULL},
        {"ffd1", "1: call *%rcx", "sp+48 [-8]", "sp+48 [-8]"},
        {"ebfc", "jmp 1b", "sp+48 [-8]", NULL},
    };
    test_check_rules(TEST_X86_64, lines, US_COUNT_OF(lines));
}

TEST(i386_main_keeps_its_cfa_in_the_realigned_frame)
{
    static const struct test_line lines[] = {
        {"c3", "ret", NULL, NULL},
        {"8d4c2404", "lea 4(%esp), %ecx", "sp+4 [-4]", NULL},
        {"83e4f0", "and $-16, %esp", "sp+4 [-4]", NULL},
        {"ff71fc", "push -4(%ecx)", "r1+0 [-4]", NULL},
        {"55", "push %ebp", "r1+0 [-4]", NULL},
        {"89e5", "mov %esp, %ebp", "r1+0 [-4]", NULL},
        {"51", "push %ecx", "r1+0 [-4]", NULL},
        {"50", "push %eax", "[fp-4]+0 [-4]", NULL},
        {"ffd0", "call *%eax", "[fp-4]+0 [-4]", "[fp-4]+0 [-4]"},
        {"f4", "hlt", NULL, NULL},
    };
    test_check_rules(TEST_I386, lines, US_COUNT_OF(lines));
}

TEST(i386_callees_may_pop_an_argument_or_only_give_the_pc)
{
    static const struct test_line lines[] = {
        {"e80a000000", "call thunk", "sp+4 [-4]", "sp+4 [-4]"},
        {"53", "push %ebx", "sp+4 [-4]", NULL},
        {"50", "push %eax", "sp+8 [-4]", NULL},
        {"e807000000", "call pops", "sp+12 [-4]", "sp+12 [-4]"},
        {"5b", "pop %ebx", "sp+8 [-4]", NULL},
        {"c3", "ret", "sp+4 [-4]", NULL},
        {"90", "nop", NULL, NULL},
        {"8b0424", "thunk: mov (%esp), %eax", "sp+4 [-4]", NULL},
        {"c3", "ret", "sp+4 [-4]", NULL},
        {"7400", "pops: je 1f", "sp+4 [-4]", NULL},
        {"c20400", "1: ret $4", "sp+4 [-4]", NULL},
    };
    test_check_rules(TEST_I386, lines, US_COUNT_OF(lines));
}

TEST(the_size_of_a_large_frame_is_loaded_before_the_site)
{
    static const struct test_line lines[] = {
        {"d282760c", "mov x12, #5040", "sp+0 lr", NULL},
        {"cb2c63ff", "sub sp, sp, x12", "sp+0 lr", NULL},
        {"a9007bfd", "stp x29, x30, [sp]", "sp+5040 lr", NULL},
        {"d63f0000", "blr x0", "sp+5040 [-5032]", "sp+5040 [-5032]"},
        {"d282760c", "mov x12, #5040", "sp+5040 [-5032]", NULL},
        {"a9407bfd", "ldp x29, x30, [sp]", "sp+5040 [-5032]", NULL},
        {"8b2c63ff", "add sp, sp, x12", "sp+5040 lr", NULL},
        {"d65f03c0", "ret", "sp+0 lr", NULL},
    };
    test_check_rules(TEST_AARCH64, lines, US_COUNT_OF(lines));
}

TEST(powerpc_has_no_frame_until_it_stores_the_back_chain)
{
    static const struct test_line lines[] = {
        {"7c0802a6", "mflr r0", "sp+0 lr", NULL},
        {"fbe1fff8", "std r31, -8(r1)", "sp+0 lr", NULL},
        {"f8010010", "std r0, 16(r1)", "sp+0 lr", NULL},
        {"f821ffd1", "stdu r1, -48(r1)", "sp+0 [+16]", NULL},
        {"4e800421", "bctrl", "sp+48 [+16]", "sp+48 [+16]"},
        {"00000000", ".long 0", NULL, NULL},
    };
    test_check_rules(TEST_PPC64LE, lines, US_COUNT_OF(lines));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_functions_that_never_return_are_found_without_padding_between_them),
        cmocka_unit_test(i386_main_keeps_its_cfa_in_the_realigned_frame),
        cmocka_unit_test(i386_callees_may_pop_an_argument_or_only_give_the_pc),
        cmocka_unit_test(the_size_of_a_large_frame_is_loaded_before_the_site),
        cmocka_unit_test(powerpc_has_no_frame_until_it_stores_the_back_chain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
