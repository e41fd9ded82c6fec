#include "support/unit.h"

#include "base/ranges.h"
#include "object/code_history.h"
#include "object/symbols/demangle.h"
#include "sys/file.h"

#include <stdio.h>

TEST(sorting_keeps_the_order_of_equals)
{
    static const uint64_t masks[] = {0xf, 0xff00ff0, UINT64_MAX, 0xf00000000000000f};
    uint64_t seed = 1;
    for (size_t round = 0; round < 64; round++) {
        us_ranges ranges = {0};
        uint64_t sum = 0;
        for (uint32_t i = 0; i < round * round; i++) {
            struct us_range range = {test_random(&seed) & masks[round % 4], 1, i};
            assert_true(us_vec_push(&ranges, range));
            sum += range.start * i;
        }
        assert_true(us_ranges_sort(&ranges));
        for (size_t i = 0; i < ranges.count; i++) {
            const struct us_range *range = &ranges.items[i];
            assert_true(!i || range[-1].start < range->start ||
                        (range[-1].start == range->start && range[-1].item < range->item));
            sum -= range->start * range->item;
        }
        assert_int_equal(sum, 0);
        us_vec_free(&ranges);
    }
}

TEST(timeline_agrees_with_a_linear_search)
{
    enum { CODES = 500, SPACE = 1 << 18 };
    struct us_code_history timeline = {0};
    uint64_t seed = 2;
    for (uint64_t time = 0; time < CODES; time++) {
        struct us_named_code code = {.start = test_random(&seed) % SPACE, .time = time / 2};
        code.size = 1 + test_random(&seed) % (UINT64_C(1) << time % 15);
        assert_true(us_code_history_add(&timeline, code));
    }
    for (int i = 0; i < 5000; i++) {
        uint64_t address = test_random(&seed) % SPACE, time = test_random(&seed) % CODES;
        uint32_t expected = CODES;
        for (; expected; expected--) {
            const struct us_named_code *code = us_code_history_code(&timeline, expected);
            if (code->time <= time && address - code->start < code->size)
                break;
        }
        assert_int_equal(us_code_history_version(&timeline, address, time), expected);
    }
    us_code_history_free(&timeline);
}

TEST(normal_paths_stay_below)
{
    char path[PATH_MAX];
    assert_true(us_path_normalize(path, "/../a//./b/../..c/"));
    assert_string_equal(path, "a/..c");
    assert_false(us_path_normalize(path, "/a/../.."));
}

TEST(names_are_demangled_without_parameters)
{
    static const char *const pairs[][2] = {
        {"main", "main"},
        {"_Znope", "_Znope"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back"},
        {"_ZN1a1bEv.cold", "a::b"},
        {"_ZN1a1bEv@plt", "a::b@plt"},
        {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE",
         "core::ptr::drop_in_place<u8>"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
        {"camlShop__$2b$21_81", "Shop.+!_81"},
        {"camlShop.total_5", "Shop.total_5"},
        {"caml_alloc", "caml_alloc"},
        {"Ljava/util/Arrays;fill([[ILa/B;)V", "java.util.Arrays.fill(int[][], a.B)"},
        {"Lost;(", "Lost;("},
        {"_D4shop5totalFiZl", "shop.total"},
        {"_D4shop__T3sumTiZQhFiZi", "shop.sum!(int).sum"},
        {"_DYNAMIC", "_DYNAMIC"},
        {"shop__total", "shop__total"},
        /* Clang's constraints, and substitutions that count their parts. */
        {"_Z5twiceITkSt8integraliET_S0_", "twice<int>"},
        {"_Z3cstITnDaLi3EEiv", "cst<3>"},
        {"_Z2sqIiQrQT__XplfL0p_fL0p_XmlfL0p_fL0p_RSt7same_asIS0_EEES0_S0_", "sq<int>"},
        {"_ZNH1W3getITkSt14floating_pointdEET_RS_S1_", "W::get<double>"},
        {"_Z1fITkN2ns1CI1AEE1BS2_Evv", "f<B, A>"},
    };
    struct us_arena arena = {0};
    for (size_t i = 0; i < US_COUNT_OF(pairs); i++)
        assert_string_equal(us_demangle(&arena, pairs[i][0]), pairs[i][1]);
    us_arena_free(&arena);
}

TEST(long_names_are_demangled_up_to_the_limit)
{
    struct us_arena arena = {0};
    char name[9000];
    snprintf(name, sizeof name, "_Z8000%0*dv", 8000, 0);
    name[6] = 'f';
    assert_int_equal(strlen(us_demangle(&arena, name)), 8000);
    snprintf(name, sizeof name, "_Z8200%0*dv", 8200, 0);
    name[6] = 'f';
    assert_ptr_equal(us_demangle(&arena, name), name);
    us_arena_free(&arena);
}

TEST(hostile_names_stay_mangled)
{
    struct us_arena arena = {0};
    /* Each argument holds the one before it twice. */
    char name[8000] = "_Z1fI1aIiiE";
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        snprintf(name + strlen(name), 32, "S0_IS%c_S%c_E", *digit, *digit);
    snprintf(name + strlen(name), 32, "Evv");
    assert_ptr_equal(us_demangle(&arena, name), name);

    memset(name + strlen("_Z1fI"), 'P', 7900);
    snprintf(name + 7900, 32, "iEvv");
    assert_ptr_equal(us_demangle(&arena, name), name);
    us_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_keeps_the_order_of_equals),
        cmocka_unit_test(timeline_agrees_with_a_linear_search),
        cmocka_unit_test(normal_paths_stay_below),
        cmocka_unit_test(names_are_demangled_without_parameters),
        cmocka_unit_test(long_names_are_demangled_up_to_the_limit),
        cmocka_unit_test(hostile_names_stay_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
