#include "support/unit.h"

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/strings.h"
#include "base/verdict.h"

#include <errno.h>
#include <stdio.h>

#define CURSOR(big_endian, ...)                                                                    \
    us_cursor_over((struct us_bytes){(uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})},  \
                   big_endian)

TEST(cursor_reads_both_byte_orders)
{
    struct us_cursor little = CURSOR(false, 1, 2, 3, 4, 5, 6);
    struct us_cursor big = CURSOR(true, 1, 2, 3, 4, 5, 6);
    assert_int_equal(us_read_u16(&little), 0x0201);
    assert_int_equal(us_read_sized(&little, 4), 0x06050403);
    assert_int_equal(us_read_u16(&big), 0x0102);
    assert_int_equal(us_read_sized(&big, 4), 0x03040506);
    assert_false(little.failed || big.failed);
}

TEST(cursor_failure_sticks)
{
    struct us_cursor cursor = CURSOR(false, 1, 2, 3);
    assert_int_equal(us_read_u32(&cursor), 0);
    us_cursor_seek(&cursor, 0);
    assert_int_equal(us_read_u8(&cursor), 0);
    assert_true(cursor.failed);
}

TEST(cursor_refuses_counts_that_overflow)
{
    struct us_cursor cursor = CURSOR(false, 1, 2, 3, 4, 5, 6, 7, 8);
    assert_int_equal(us_read_words(&cursor, (UINT64_C(1) << 61) + 1).count, 0);
    assert_true(cursor.failed);
}

TEST(cursor_reads_variable_lengths)
{
    struct us_cursor cursor = CURSOR(false, 0xe5, 0x8e, 0x26, 0x80, 0x7f, 'a', 0, 'b');
    assert_int_equal(us_read_uleb(&cursor), 624485);
    assert_true(us_read_sleb(&cursor) == -128);
    assert_string_equal(us_read_string(&cursor), "a");
    assert_false(cursor.failed);
    assert_string_equal(us_read_string(&cursor), "");
    assert_true(cursor.failed);

    struct us_cursor endless = CURSOR(false, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 1);
    us_read_uleb(&endless);
    assert_true(endless.failed);
}

TEST(strings_keep_their_numbers_and_addresses_as_the_table_grows)
{
    struct us_strings strings = {0};
    const char *first = us_strings_intern(&strings, "0");
    for (int pass = 0; pass < 2; pass++)
        for (unsigned i = 0; i < 5000; i++) {
            char text[16];
            size_t length = (size_t)snprintf(text, sizeof text, "%u", i);
            assert_int_equal(us_strings_number(&strings, text, length), i);
        }
    assert_ptr_equal(us_strings_intern(&strings, "0"), first);
    us_strings_free(&strings);
}

TEST(a_short_build_id_equals_its_padded_form)
{
    struct us_build_id brief = {2, {0xab, 0x01}};
    struct us_build_id padded = {20, {0xab, 0x01}};
    struct us_build_id other = {20, {0xab, 0x01, 0x02}};
    char text[US_BUILD_ID_TEXT];
    assert_true(us_build_id_equal(&brief, &padded));
    assert_false(us_build_id_equal(&brief, &other));
    assert_string_equal(us_build_id_text(&brief, text), "ab01");
}

TEST(errors_name_the_cause)
{
    struct us_error error;
    errno = ENOENT;
    assert_false(us_fail_errno(&error, "cannot read %s", "x"));
    assert_string_equal(error.message, "cannot read x: No such file or directory");
    assert_int_equal(error.system_error, ENOENT);
    assert_string_equal(us_end_name(US_END_BAD_UNWIND_INFO), "bad-unwind-info");
    assert_string_equal(us_via_name(US_VIA_COUNT), "unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cursor_reads_both_byte_orders),
        cmocka_unit_test(cursor_failure_sticks),
        cmocka_unit_test(cursor_refuses_counts_that_overflow),
        cmocka_unit_test(cursor_reads_variable_lengths),
        cmocka_unit_test(strings_keep_their_numbers_and_addresses_as_the_table_grows),
        cmocka_unit_test(a_short_build_id_equals_its_padded_form),
        cmocka_unit_test(errors_name_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
