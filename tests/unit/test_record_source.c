/* The parts of the live source that need no kernel, and the public function's own checks. */
#include "support/unit.h"

#include "record/drain.h"
#include "record/ring.h"
#include "record/synthesize.h"

#include <unspool/record.h>

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

TEST(a_record_that_wraps_comes_out_whole)
{
    static uint8_t scratch[US_RECORD_MAX];
    struct perf_event_mmap_page control = {0};
    uint8_t data[64];
    /* A 32-bit kernel's head wraps too. */
    struct us_ring ring = {&control, data, sizeof data, UINT32_MAX - 7, UINT32_MAX - 7};
    uint32_t head = (uint32_t)ring.tail;
    for (uint8_t serial = 0; serial < 20; serial++) {
        uint8_t record[40];
        uint16_t size = (uint16_t)(8 + serial % 5 * 8);
        memset(record, serial, sizeof record);
        memcpy(record + 6, &size, sizeof size);
        for (size_t i = 0; i < size; i++)
            data[head++ % sizeof data] = record[i];
        control.data_head = head;
        assert_int_equal(us_ring_peek(&ring, scratch).size, 0);
        us_ring_refresh(&ring);
        struct us_bytes bytes = us_ring_peek(&ring, scratch);
        assert_int_equal(bytes.size, size);
        assert_memory_equal(bytes.data, record, size);
        us_ring_consume(&ring, size);
        assert_int_equal((uint32_t)control.data_tail, head);
    }
}

TEST(the_backlog_keeps_order_across_blocks)
{
    enum { RECORDS = 100, SIZE = 60000 };
    struct us_backlog *backlog = us_backlog_create();
    assert_true(us_backlog_would_block(backlog));
    for (int i = 0; i < RECORDS; i++) {
        memset(us_backlog_append(backlog, SIZE), i, SIZE);
        assert_true(i % 25 != 24 || us_backlog_end_round(backlog));
    }
    us_backlog_close(backlog);
    assert_int_equal(us_backlog_size(backlog), RECORDS * SIZE);
    int taken = 0;
    for (struct us_span span; us_backlog_take(backlog, &span); us_chunk_release(span.chunk)) {
        for (size_t at = SIZE - 1; at < span.bytes.size; at += SIZE)
            assert_int_equal(span.bytes.data[at], taken++);
        assert_true(span.chunk->size >= span.bytes.size);
        assert_int_equal(span.ends_round, taken % 25 == 0);
    }
    assert_int_equal(taken, RECORDS);
    assert_int_equal(us_backlog_size(backlog), 0);
    us_backlog_destroy(backlog);
}

static void await_empty_ring(struct perf_event_mmap_page *control)
{
    while (__atomic_load_n(&control->data_tail, __ATOMIC_ACQUIRE) != control->data_head)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* The end of a round lets records go in order, which those that stay in the kernel would break. */
TEST(no_round_ends_while_samples_are_left_in_their_ring)
{
    enum { BLOCK = 512 << 10 };
    struct perf_event_header rings[2][2] = {{{.size = 8}}, {{.size = 8}}};
    struct perf_event_mmap_page controls[2] = {{.data_head = 8}, {.data_head = 8}};
    struct us_channel channels[2];
    for (size_t i = 0; i < 2; i++)
        channels[i] = (struct us_channel){
            .ring = {&controls[i], (uint8_t *)rings[i], sizeof rings[i], 0, 0}, .has_samples = !i};
    struct us_counter silent = {.descriptor = -1};
    channels[0].counters.items = &silent;
    channels[0].counters.count = 1;
    struct us_drain drain = {.counters = &(struct us_counters){.channels = {channels, 2, 2}},
                             .collector = &(struct us_collector){0},
                             .recording = &(struct us_recording){.big_endian = US_HOST_BIG_ENDIAN},
                             .backlog = us_backlog_create(),
                             .pins = &(struct us_pins){.lock = PTHREAD_MUTEX_INITIALIZER},
                             .control = &(struct us_control){0}};
    while (us_backlog_size(drain.backlog) < US_MAX_BACKLOG)
        assert_non_null(us_backlog_append(drain.backlog, BLOCK));
    struct us_error error;
    assert_true(us_drain_start(&drain, &error));
    await_empty_ring(&controls[1]);
    assert_int_equal(controls[0].data_tail, 0);
    us_drain_join(&drain);
    assert_int_equal(controls[0].data_tail, 8);
    int rounds = 0;
    for (struct us_span span; us_backlog_take(drain.backlog, &span); rounds += span.ends_round)
        if (span.chunk)
            us_chunk_release(span.chunk);
    assert_int_equal(rounds, 1);
    us_backlog_destroy(drain.backlog);
}

/* Rounds without news may go unreported, and what they copied then waits for the next. */
TEST(the_last_round_is_reported_however_soon_it_comes)
{
    struct perf_event_mmap_page control = {0};
    struct us_counter silent = {.descriptor = -1};
    struct us_channel channel = {
        .ring = {.control = &control}, .counters = {&silent, 1, 1}, .has_samples = true};
    struct us_drain drain = {.counters = &(struct us_counters){.channels = {&channel, 1, 1}},
                             .collector = &(struct us_collector){0},
                             .backlog = us_backlog_create(),
                             .pins = &(struct us_pins){.lock = PTHREAD_MUTEX_INITIALIZER},
                             .control = &(struct us_control){0}};
    struct us_error error;
    struct us_span span;
    assert_true(us_drain_start(&drain, &error));
    assert_true(us_backlog_take(drain.backlog, &span) && span.ends_round);
    us_drain_join(&drain);
    assert_true(us_backlog_take(drain.backlog, &span) && span.ends_round);
    us_backlog_destroy(drain.backlog);
}

TEST(lines_of_proc_maps)
{
    struct us_mmap_fields mapping;
    char file[] = "7f00-9f00 r-xp 00002000 fe:01 1234      /opt/my app\\012v2 (deleted)";
    assert_true(us_parse_maps_line(file, &mapping) && mapping.executable);
    assert_true(mapping.start == 0x7f00 && mapping.length == 0x2000);
    assert_true(mapping.file_offset == 0x2000 && mapping.inode == 1234);
    assert_string_equal(mapping.path, "/opt/my app\nv2 (deleted)");
    char anonymous[] = "1000-2000 rw-p 00000000 00:00 0 ";
    assert_true(us_parse_maps_line(anonymous, &mapping) && !mapping.executable);
    assert_string_equal(mapping.path, "//anon");
    char cut[] = "1000-2000 rw-p";
    assert_false(us_parse_maps_line(cut, &mapping));
}

TEST(the_public_function_refuses_what_it_does_not_know)
{
    struct {
        struct unspool_record_options options;
        uint64_t from_the_future;
    } newer = {{.size = sizeof newer}, 1};
    struct unspool_error error;
    struct unspool_record_result older = {offsetof(struct unspool_record_result, whole), 7,
                                          .whole = 7};
    assert_int_equal(unspool_record(&newer.options, &older, &error), UNSPOOL_ERROR_USAGE);
    assert_true(older.samples == 0 && older.whole == 7);
    newer.from_the_future = 0;
    assert_int_equal(unspool_record(&newer.options, NULL, &error), UNSPOOL_ERROR_USAGE);
    assert_non_null(strstr(error.message, "nothing to record"));
}

struct calls {
    int ticks;
    atomic_int warnings;
};

static int spin_for_a_while(void *context)
{
    struct calls *calls = context;
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 50;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    return ++calls->ticks < 3;
}

static void count_warning(void *context, const char *message)
{
    ((struct calls *)context)->warnings += strstr(message, "names will be lost") != NULL;
}

TEST(a_program_can_record_itself_without_a_cache)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    setenv("HOME", "/dev/null", 1);
    struct calls calls = {0};
    struct unspool_record_options options = {.size = sizeof options,
                                             .pids = pid,
                                             .output = "/dev/null",
                                             .events = "cpu-clock:u",
                                             .keep_going = spin_for_a_while,
                                             .warn = count_warning,
                                             .context = &calls};
    struct unspool_record_result result = {.size = sizeof result};
    struct unspool_error error;
    if (unspool_record(&options, &result, &error) != UNSPOOL_OK) {
        print_message("%s\n", error.message);
        assert_true(error.system_error == EACCES || error.system_error == EPERM ||
                    error.system_error == ENOSYS);
        assert_null(getenv("CI"));
        skip();
    }
    assert_true(result.samples > 20 && result.whole > result.samples / 2);
    assert_int_equal(calls.warnings, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_that_wraps_comes_out_whole),
        cmocka_unit_test(the_backlog_keeps_order_across_blocks),
        cmocka_unit_test(no_round_ends_while_samples_are_left_in_their_ring),
        cmocka_unit_test(the_last_round_is_reported_however_soon_it_comes),
        cmocka_unit_test(lines_of_proc_maps),
        cmocka_unit_test(the_public_function_refuses_what_it_does_not_know),
        cmocka_unit_test(a_program_can_record_itself_without_a_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
