/* What a recorder forgets while processes come and go. */
#include "support/unit.h"

#include "process/thread_names.h"

#include <stdio.h>

enum { SERVER = 1, WORKER = 2, FIRST_SHORT = 100, SHORT_PROCESSES = 50000, AT = 0x1000 };

static struct us_mapping *start_process(struct us_tasks *tasks, struct us_maps_pool *pool,
                                        uint32_t pid)
{
    struct us_task *process = us_tasks_find(tasks, pid, pid);
    struct us_mapping *mapping = us_mapping_create(pool);
    mapping->region = (struct us_region){.start = AT, .end = 2 * AT};
    mapping->file_offset = pid;
    assert_true(us_maps_replace(pool, &process->maps, AT, 2 * AT, mapping));
    return mapping;
}

static uint64_t offset_in(struct us_tasks *tasks, uint32_t pid)
{
    const struct us_mapping *found = us_maps_find(us_tasks_find(tasks, pid, pid)->maps, AT);
    return found ? found->file_offset : 0;
}

TEST(the_long_dead_are_dropped_but_not_what_is_still_in_use)
{
    struct us_maps_pool pool = {.reuses_mappings = true};
    struct us_tasks tasks = {0};
    start_process(&tasks, &pool, SERVER);
    assert_non_null(us_tasks_find(&tasks, SERVER, WORKER));
    assert_true(us_tasks_exit(&tasks, SERVER, SERVER, 0, &pool));
    struct us_maps *queued = NULL;
    struct us_map places = {0};

    for (uint32_t pid = FIRST_SHORT; pid < FIRST_SHORT + SHORT_PROCESSES; pid++) {
        assert_non_null(us_map_at(&places, (uintptr_t)start_process(&tasks, &pool, pid), 0));
        if (!queued)
            queued = us_maps_retain(us_tasks_find(&tasks, pid, pid)->maps);
        assert_true(us_tasks_exit(&tasks, pid, pid, 0, &pool));
        uint32_t lately = pid < FIRST_SHORT + 999 ? pid : pid - 999;
        assert_int_equal(offset_in(&tasks, lately), lately);
    }
    assert_in_range(tasks.all.count, 1000, 2100);
    assert_in_range(places.count, 1000, 2100);
    assert_int_equal(offset_in(&tasks, SERVER), SERVER);
    assert_int_equal(offset_in(&tasks, FIRST_SHORT), 0);
    assert_int_equal(us_maps_find(queued, AT)->file_offset, FIRST_SHORT);
    us_map_free(&places);
    us_tasks_free(&tasks);
    us_maps_pool_free(&pool);
}

TEST(names_that_no_thread_has_are_dropped_once_nothing_holds_them)
{
    struct us_thread_names names = {0};
    struct us_tasks tasks = {0};
    struct us_task *server = us_tasks_find(&tasks, SERVER, SERVER);
    server->comm = us_thread_name(&names, "server");
    const char *held = us_thread_name(&names, "held");
    names.holders[names.current] = 1;
    for (unsigned i = 0; i < SHORT_PROCESSES; i++) {
        char text[16];
        snprintf(text, sizeof text, "job-%u", i);
        assert_true(us_thread_names_renew(&names, &tasks));
        assert_string_equal(us_thread_name(&names, text), text);
        if (i == SHORT_PROCESSES / 2) {
            assert_string_equal(held, "held");
            names.holders[0] = 0;
        }
    }
    assert_string_equal(server->comm, "server");
    assert_in_range(names.tables[0].all.count + names.tables[1].all.count, 1, 10000);
    us_thread_names_free(&names);
    us_tasks_free(&tasks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_long_dead_are_dropped_but_not_what_is_still_in_use),
        cmocka_unit_test(names_that_no_thread_has_are_dropped_once_nothing_holds_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
