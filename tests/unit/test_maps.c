/* The persistent tree of mappings, held against a plain array. */
#include "support/unit.h"

#include "process/maps.h"

enum { ADDRESSES = 200, VERSIONS = 8, CHANGES = 20000 };

struct version {
    struct us_maps *maps;
    uint64_t file_offsets[ADDRESSES]; /* zero where nothing is mapped */
};

static void assert_agrees(const struct version *version)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct us_mapping *found = us_maps_find(version->maps, address);
        assert_int_equal(found ? found->file_offset + address - found->region.start : 0,
                         version->file_offsets[address]);
    }
}

static void change(struct us_maps_pool *pool, struct version *version, uint64_t *seed)
{
    uint64_t start = test_random(seed) % ADDRESSES;
    uint64_t end = start + test_random(seed) % 12;
    end = end < ADDRESSES ? end : ADDRESSES;
    struct us_mapping *mapping = NULL;
    if (test_random(seed) % 4) {
        mapping = us_mapping_create(pool);
        mapping->region = (struct us_region){.start = start, .end = end};
        mapping->file_offset = *seed * 1000;
    }
    assert_true(us_maps_replace(pool, &version->maps, start, end, mapping));
    for (uint64_t address = start; address < end; address++)
        version->file_offsets[address] = mapping ? mapping->file_offset + address - start : 0;
}

TEST(a_change_splits_what_it_overlaps_and_leaves_held_versions_alone)
{
    struct us_maps_pool pool = {.seed = 1, .reuses_mappings = true};
    struct version versions[VERSIONS] = {0};
    uint64_t seed = 1;
    for (int i = 0; i < CHANGES; i++) {
        struct version *version = &versions[test_random(&seed) % VERSIONS];
        if (i % 10 == 0) {
            struct version copy = versions[test_random(&seed) % VERSIONS];
            us_maps_retain(copy.maps);
            us_maps_release(&pool, version->maps);
            *version = copy;
        }
        change(&pool, version, &seed);
        assert_agrees(&versions[i % VERSIONS]);
    }
    for (int i = 0; i < VERSIONS; i++)
        us_maps_release(&pool, versions[i].maps);
    /* Released nodes were reused, so their number follows what was alive at once. */
    assert_in_range(pool.spare_count, 1, 1024 + VERSIONS * ADDRESSES);
    us_maps_pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_splits_what_it_overlaps_and_leaves_held_versions_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
