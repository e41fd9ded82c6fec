#include "support/unit.h"

#include "output/escape.h"

#define FFFD "\xef\xbf\xbd"

static void assert_writes(void (*put)(struct us_sink *, const char *), const char *text,
                          const char *expected)
{
    struct us_sink sink;
    us_sink_open_memory(&sink);
    put(&sink, text);
    us_put_char(&sink, '\0');
    assert_string_equal(sink.buffer, expected);
    us_sink_discard(&sink);
}

TEST(each_dialect_escapes_what_it_must)
{
    const char *name = "<a;\"\\\n\x1b&\xc3\xa9";
    assert_writes(us_put_json, name, "\"<a;\\\"\\\\\\u000a\\u001b&\xc3\xa9\"");
    assert_writes(us_put_script_json, "</", "\"\\u003c/\"");
    assert_writes(us_put_json, NULL, "null");
    assert_writes(us_put_text, name, "<a;\"\\\\x0a\\x1b&\xc3\xa9");
    assert_writes(us_put_folded_text, "a;b\n", "a:b\\x0a");
    assert_writes(us_put_xml, name, "&lt;a;&quot;\\\\x0a\\x1b&amp;\xc3\xa9");
    assert_writes(us_put_utf8, name, name);
}

TEST(controls_beyond_ascii_stay_text)
{
    assert_writes(us_put_text, "\xc2\x9b\xe2\x80\xa8\x7f", "\\u009b\\u2028\\x7f");
}

TEST(bytes_that_are_not_utf8_are_replaced)
{
    assert_writes(us_put_utf8, "\xff-\xc0\x80-\xed\xa0\x80", FFFD "-" FFFD FFFD "-" FFFD FFFD FFFD);
    assert_writes(us_put_utf8, "\xf4\x90-\xe2\x82", FFFD FFFD "-" FFFD);
    assert_writes(us_put_utf8, "\xf0\x9f\x94\xa5", "\xf0\x9f\x94\xa5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_dialect_escapes_what_it_must),
        cmocka_unit_test(controls_beyond_ascii_stay_text),
        cmocka_unit_test(bytes_that_are_not_utf8_are_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
