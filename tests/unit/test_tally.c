/* Tallies that are fed by hand, merged, and made to forget. */
#include "profile/tally.h"
#include "support/tape.h"
#include "support/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { BASE = 0x10000, SAMPLES = 3000, PID = 7 };

struct feed {
    struct playback playback;
    struct us_pipeline *pipeline;
    int fd;
};

/* One sample for each time in [from, to), with a stack and a period that follow from the time. The
 * mapping and the thread's name change every hundred. */
static void feed_open(struct feed *feed, uint64_t from, uint64_t to, uint64_t step)
{
    struct tape tape;
    tape_init(&tape, 1, US_HOST_BIG_ENDIAN);
    struct us_attr attr = {.sample_type = TAPE_BASIC_FIELDS, .flags = US_ATTR_SAMPLE_ID_ALL};
    struct us_stamp stamp = {.event = tape_event(&tape, attr)};
    for (uint64_t time = from, era = UINT64_MAX; time < to; time += step) {
        char name[32];
        snprintf(name, sizeof name, "/missing/%" PRIu64, time / 100);
        stamp.time = time;
        if (era != time / 100) {
            us_encode_comm(&tape.records, &stamp,
                           &(struct us_comm_fields){PID, PID, true, name + 9});
            struct us_mmap_fields mmap = {.pid = PID,
                                          .tid = PID,
                                          .start = BASE,
                                          .length = 0x1000,
                                          .executable = true,
                                          .path = name};
            us_encode_mmap(&tape.records, &stamp, PERF_RECORD_MISC_USER, &mmap);
        }
        era = time / 100;
        uint64_t chain[] = {PERF_CONTEXT_USER, BASE + time % 7, BASE + 0x100 + time % 3,
                            BASE + 0x200};
        struct us_sample_fields sample = {
            .ip = chain[1],
            .time = time,
            .period = time,
            .pid = PID,
            .tid = PID,
            .chain = {(const uint8_t *)chain, time % 5 ? 4 : 3, US_HOST_BIG_ENDIAN}};
        us_encode_sample(&tape.records, stamp.event, PERF_RECORD_MISC_USER, &sample);
    }
    feed->fd = tape_write(&tape, (struct us_writer_options){0}, 0);
    tape_free(&tape);
    playback_open(&feed->playback, feed->fd, false);
    struct us_error error;
    /* A live store's machine recycles its mappings. */
    struct us_pipeline_options options = {.jobs = 2, .store.live = true};
    feed->pipeline = us_pipeline_create(feed->playback.source, &options, &error);
    assert_non_null(feed->pipeline);
}

static void feed_close(struct feed *feed)
{
    us_pipeline_destroy(feed->pipeline);
    close(feed->fd);
}

static const struct us_tally_options with_timeline = {.timeline = true};

static void build(struct us_tally *tally, struct feed *feed, uint64_t from, uint64_t to,
                  uint64_t step)
{
    struct us_error error;
    feed_open(feed, from, to, step);
    assert_true(us_tally_read(tally, feed->pipeline, with_timeline, &error));
}

/* The timeline must be of just these times, each with the stack that feed_open() gave it. */
static void assert_holds(const struct us_tally *tally, uint64_t from, uint64_t to)
{
    assert_int_equal(tally->samples, to - from);
    assert_int_equal(tally->weight, (from + to - 1) * (to - from) / 2);
    assert_int_equal(tally->timeline.count, to - from);
    assert_int_equal(tally->first_time, from);
    assert_int_equal(tally->last_time, to - 1);
    for (uint64_t time = from; time < to; time++) {
        const struct us_moment *moment = &tally->timeline.items[time - from];
        const struct us_row *row = &tally->rows.items[moment->row];
        assert_int_equal(moment->time, time);
        assert_int_equal(strtoull(tally->threads.items[row->thread].comm, NULL, 10), time / 100);
        const uint64_t sites[] = {time % 7, 0xff + time % 3, 0x1ff};
        size_t depth = 0;
        for (uint32_t at = row->node; at != US_NONE; at = tally->nodes.items[at].parent) {
            const struct us_location *location = &tally->locations[tally->nodes.items[at].location];
            assert_int_equal(us_location_site(location), BASE + sites[depth++ % 3]);
            assert_int_equal(strtoull(location->binary->name + 9, NULL, 10), time / 100);
            assert_int_equal(location->line_count, 1);
        }
        assert_int_equal(depth, time % 5 ? 3 : 2);
    }
}

TEST(two_recordings_merge_in_time_order)
{
    struct feed feeds[2];
    struct us_tally odd, even;
    build(&odd, &feeds[0], 1, SAMPLES, 2);
    build(&even, &feeds[1], 2, SAMPLES, 2);
    assert_true(us_tally_merge(&odd, &even, NULL));
    us_tally_free(&even);
    assert_holds(&odd, 1, SAMPLES);
    us_tally_free(&odd);
    feed_close(&feeds[0]);
    feed_close(&feeds[1]);
}

TEST(a_tally_that_forgets_stays_the_size_of_its_window)
{
    enum { WINDOW = 200 };
    struct feed feed;
    struct us_tally tally;
    struct us_error error;
    feed_open(&feed, 1, SAMPLES, 1);
    assert_true(us_tally_init(&tally, feed.pipeline, with_timeline));
    size_t first_size = 0;
    for (const struct us_sample *sample;
         us_pipeline_next(feed.pipeline, &sample, &error) == US_NEXT_ITEM;) {
        assert_true(us_tally_add(&tally, sample));
        uint64_t end = sample->fields.time + 1;
        if (end % 100 || end <= WINDOW)
            continue;
        assert_true(us_tally_forget_before(&tally, end - WINDOW));
        assert_holds(&tally, end - WINDOW, end);
        size_t size =
            tally.nodes.count + tally.location_count + tally.rows.count + tally.threads.count;
        first_size = first_size ? first_size : size;
        assert_in_range(size, 1, first_size + first_size / 10);
    }
    assert_holds(&tally, SAMPLES - WINDOW, SAMPLES);
    us_tally_free(&tally);
    feed_close(&feed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_recordings_merge_in_time_order),
        cmocka_unit_test(a_tally_that_forgets_stays_the_size_of_its_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
