#include "support/unit.h"

#include "analysis/function_name.h"
#include "base/error.h"
#include "object/symbols/spelling.h"

#include <string.h>

TEST(template_arguments_go_and_operators_stay)
{
    static const char *const cases[][2] = {
        {"std::vector<int, std::allocator<int> >::at", "std::vector<>::at"},
        {"a<b<c> >::d<e>", "a<>::d<>"},
        {"std::operator<< <std::char_traits<char> >", "std::operator<< <>"},
        {"std::operator< <int>", "std::operator< <>"},
        {"std::operator==<char>", "std::operator==<>"},
        {"Key<1>::operator<", "Key<>::operator<"},
        {"Key<1>::operator<=>", "Key<>::operator<=>"},
        {"ptr<T>::operator->", "ptr<>::operator->"},
        {"less<void>::operator()<int, int>", "less<>::operator()<>"},
        {"call<&Key::operator> >::run", "call<>::run"},
        {"cooperator<int>::run", "cooperator<>::run"},
        {"name[abi:cxx11]<int>", "name[abi:cxx11]<>"},
        {"<Vec<T> as Drop>::drop", "<Vec<> as Drop>::drop"},
        {"drop_in_place<fn() -> u8>", "drop_in_place<>"},
        {"JS:*<anonymous> app.js:3", "JS:*<anonymous> app.js:3"},
        {"never<closed", "never<closed"},
        {"", ""},
    };
    for (size_t i = 0; i < US_COUNT_OF(cases); i++) {
        char result[64];
        assert_string_equal(us_short_name(result, cases[i][0]), cases[i][1]);
    }
}

TEST(only_what_toolchains_append_is_dropped)
{
    static const char *const cases[][2] = {
        {"parse.constprop.0.isra.12", "parse"},
        {"parse.part.3.cold", "parse"},
        {"parse.llvm.8817263541", "parse"},
        {"_ZN2ns5parseEv.lto_priv.0", "_ZN2ns5parseEv"},
        {"cfree@GLIBC_2.2.5", "cfree"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"puts@plt", "puts@plt"},
        {"main.part", "main.part"},
        {"main.run.func1.2", "main.run.func1.2"},
        {"[libc.so.6]", "[libc.so.6]"},
        {".cold", ".cold"},
        {"123", "123"},
    };
    for (size_t i = 0; i < US_COUNT_OF(cases); i++)
        assert_int_equal(us_written_length(cases[i][0]), strlen(cases[i][1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(template_arguments_go_and_operators_stay),
        cmocka_unit_test(only_what_toolchains_append_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
