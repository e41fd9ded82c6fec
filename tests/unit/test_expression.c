/* DWARF expressions. */
#include "support/frames.h"
#include "support/unit.h"

#include "base/error.h"
#include "unwind/expression.h"

static enum us_fault evaluate(const struct us_arch *arch, struct us_bytes program, uint64_t *value)
{
    struct us_regs regs = {.pc = 0x40102b};
    us_regs_set(&regs, 7, 0x100);
    struct us_memory memory = {0x100, TEST_BYTES("\1\2\3\4\5\6\7\x08")};
    struct us_evaluation frame = {arch, &regs, &memory, 0x5000, .has_cfa = true, .cfa = 0x120};
    struct us_place place = {
        .kind = US_PLACE_EXPRESSION, .offset = (int32_t)program.size, .expression = program.data};
    return us_evaluate(&frame, &place, value);
}

TEST(every_operation)
{
    const struct {
        struct us_bytes program;
        int64_t value;
    } cases[] = {
        {TEST_BYTES("\x96"), 0x120},
        {TEST_BYTES("\x13\x9c\x23\x81\x01"), 0x1a1},
        {TEST_BYTES("\x03\x10\0\0\0\0\0\0\0"), 0x5010},
        {TEST_BYTES("\x08\xff"), 255},
        {TEST_BYTES("\x09\xff"), -1},
        {TEST_BYTES("\x0a\x00\x80"), 0x8000},
        {TEST_BYTES("\x0b\x00\x80"), -0x8000},
        {TEST_BYTES("\x0c\0\0\0\x80"), 0x80000000},
        {TEST_BYTES("\x0d\0\0\0\x80"), INT32_MIN},
        {TEST_BYTES("\x0e\0\0\0\0\1\0\0\0"), INT64_C(1) << 32},
        {TEST_BYTES("\x0f\0\0\0\0\0\0\0\x80\x11\x7f\x1b"), INT64_MIN},
        {TEST_BYTES("\x10\x80\x01"), 128},
        {TEST_BYTES("\x57"), 0x100},
        {TEST_BYTES("\x90\x07"), 0x100},
        {TEST_BYTES("\x92\x07\x78"), 0xf8},
        {TEST_BYTES("\x77\x00\x06"), 0x0807060504030201},
        {TEST_BYTES("\x77\x06\x94\x02"), 0x0807},
        {TEST_BYTES("\x33\x12\x1e"), 9},
        {TEST_BYTES("\x31\x32\x14"), 1},
        {TEST_BYTES("\x31\x32\x33\x15\x02"), 1},
        {TEST_BYTES("\x31\x35\x16\x1c"), 4},
        {TEST_BYTES("\x31\x32\x33\x17"), 2},
        {TEST_BYTES("\x31\x32\x33\x17\x13\x13"), 3},
        {TEST_BYTES("\x35\x1f\x19"), 5},
        {TEST_BYTES("\x30\x20"), -1},
        {TEST_BYTES("\x11\x79\x32\x1b"), -3},
        {TEST_BYTES("\x37\x34\x1d"), 3},
        {TEST_BYTES("\x36\x33\x21"), 7},
        {TEST_BYTES("\x36\x33\x27"), 5},
        {TEST_BYTES("\x11\x70\x32\x26"), -4},
        {TEST_BYTES("\x11\x70\x08\x3c\x25"), 15},
        {TEST_BYTES("\x31\x08\x40\x24"), 0},
        {TEST_BYTES("\x11\x7f\x30\x2d"), 1},
        {TEST_BYTES("\x11\x7f\x30\x2b"), 0},
        {TEST_BYTES("\x31\x31\x2c"), 1},
        {TEST_BYTES("\x31\x31\x29"), 1},
        {TEST_BYTES("\x31\x31\x2e"), 0},
        {TEST_BYTES("\x31\x2f\x01\x00\x32"), 1},
        {TEST_BYTES("\x33\x31\x1c\x12\x28\xfa\xff"), 0},
        /* GNU ld's PLT: a word more from the 11th byte of each entry on. */
        {TEST_BYTES("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"), 0x110},
    };
    for (size_t i = 0; i < US_COUNT_OF(cases); i++) {
        uint64_t value;
        assert_int_equal(evaluate(&us_x86_64, cases[i].program, &value), US_FAULT_NONE);
        assert_int_equal(value, cases[i].value);
    }
}

TEST(expressions_have_the_width_of_the_task)
{
    uint64_t value;
    assert_int_equal(evaluate(&us_ppc, TEST_BYTES("\x31\x1f"), &value), US_FAULT_NONE);
    assert_int_equal(value, UINT32_MAX);
    assert_int_equal(evaluate(&us_ppc, TEST_BYTES("\x31\x1f\x30\x2d"), &value), US_FAULT_NONE);
    assert_int_equal(value, 1);
    assert_int_equal(evaluate(&us_ppc, TEST_BYTES("\x77\x04\x06"), &value), US_FAULT_NONE);
    assert_int_equal(value, 0x05060708);
}

TEST(a_failed_expression_says_why)
{
    const struct {
        struct us_bytes program;
        enum us_fault fault;
    } cases[] = {
        {TEST_BYTES("\x73\x00\x06"), US_FAULT_REGISTER},
        {TEST_BYTES("\x77\x01\x06"), US_FAULT_MEMORY},
        {TEST_BYTES("\x2f\xfd\xff"), US_FAULT_RULE},     /* runs for ever */
        {TEST_BYTES("\x30\x2f\xfc\xff"), US_FAULT_RULE}, /* pushes for ever */
        {TEST_BYTES("\x2f\x10\x00"), US_FAULT_RULE},
        {TEST_BYTES("\x13"), US_FAULT_RULE},
        {TEST_BYTES("\x17"), US_FAULT_RULE},
        {TEST_BYTES("\x15\x01"), US_FAULT_RULE},
        {TEST_BYTES("\x30\x1b"), US_FAULT_RULE},
        {TEST_BYTES("\x30\x1d"), US_FAULT_RULE},
        {TEST_BYTES("\x0c\x00"), US_FAULT_RULE},
        {TEST_BYTES("\x30\xe0"), US_FAULT_RULE},
    };
    for (size_t i = 0; i < US_COUNT_OF(cases); i++) {
        uint64_t value;
        assert_int_equal(evaluate(&us_x86_64, cases[i].program, &value), cases[i].fault);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation),
        cmocka_unit_test(expressions_have_the_width_of_the_task),
        cmocka_unit_test(a_failed_expression_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
