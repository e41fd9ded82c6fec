#include "support/unit.h"

#include "profile/trie.h"

enum { KEYS = 6, STACKS = 2000, DEEPEST = 12, UNGROUPED = KEYS - 1 };

/* Few keys, so that most stacks are recursive. */
TEST(groups_match_counting_stack_by_stack)
{
    uint64_t seed = 1;
    struct us_trie trie;
    assert_true(us_trie_init(&trie));
    static struct us_costs costs[STACKS * DEEPEST + 1];
    static uint32_t groups[STACKS * DEEPEST + 1] = {US_NONE};
    struct us_costs expected[KEYS] = {0};
    for (int stack = 0; stack < STACKS; stack++) {
        struct us_cost cost = {1, test_random(&seed) % 1000};
        uint32_t node = US_TRIE_ROOT, innermost = US_NONE;
        bool seen[KEYS] = {[UNGROUPED] = true};
        for (uint64_t depth = test_random(&seed) % DEEPEST; depth; depth--) {
            uint32_t key = (uint32_t)(test_random(&seed) % KEYS);
            node = us_trie_child(&trie, node, key);
            groups[node] = key == UNGROUPED ? US_NONE : key;
            innermost = key == UNGROUPED ? innermost : key;
            if (!seen[key])
                us_cost_add(&expected[key].total, cost);
            seen[key] = true;
        }
        us_cost_add(&costs[node].self, cost);
        if (innermost != US_NONE)
            us_cost_add(&expected[innermost].self, cost);
    }
    us_trie_add_up(&trie, costs);
    assert_int_equal(costs[US_TRIE_ROOT].total.samples, STACKS);
    assert_true(us_trie_sort(&trie, costs));
    for (size_t node = 0; node < trie.nodes.count; node++) {
        uint32_t next = trie.nodes.items[node].next_sibling;
        assert_true(next == US_NONE || costs[next].total.weight <= costs[node].total.weight);
    }
    struct us_costs *sums = us_trie_group(&trie, costs, groups, KEYS);
    assert_memory_equal(sums, expected, sizeof expected);
    free(sums);
    us_trie_free(&trie);
}

TEST(a_very_deep_path_needs_no_stack)
{
    enum { DEPTH = 1000000 };
    struct us_trie trie;
    assert_true(us_trie_init(&trie));
    uint32_t node = US_TRIE_ROOT, closed;
    for (int i = 0; i < DEPTH; i++)
        node = us_trie_child(&trie, node, 0);
    assert_int_equal(us_trie_next(&trie, node, true, &closed), US_NONE);
    assert_int_equal(closed, DEPTH + 1);
    us_trie_free(&trie);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_match_counting_stack_by_stack),
        cmocka_unit_test(a_very_deep_path_needs_no_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
