/* Cuts recordings at every byte and flips their bits. docs/robustness.md has the counts that this
 * prints. */
#include "support/tape.h"
#include "support/unit.h"

#include <unistd.h>

enum { SAMPLES = 24, VARIANTS = 8, BIG_ENDIAN_FILE = 1, PIPE = 2, ZSTD = 4, CHECKPOINT_EVERY = 5 };

struct outcome {
    size_t samples, malformed;
    uint64_t ends[SAMPLES]; /* of each sample's record in an uncompressed file */
    bool complete;
    struct playback playback;
};

static struct us_bytes make_file(int variant)
{
    struct tape tape;
    tape_init(&tape, 3, variant & BIG_ENDIAN_FILE);
    struct us_attr attr = {.sample_type = TAPE_BASIC_FIELDS, .flags = US_ATTR_SAMPLE_ID_ALL};
    struct us_stamp stamp = {.event = tape_event(&tape, attr)};
    attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.user_regs_mask = 7;
    tape_event(&tape, attr);
    for (size_t i = 0; i < SAMPLES; i++) {
        stamp.time = tape.time;
        if (i % 8 == 0)
            us_encode_comm(&tape.records, &stamp, &(struct us_comm_fields){1, 1, true, "app"});
        if (i % 8 == 1)
            us_encode_mmap(&tape.records, &stamp, PERF_RECORD_MISC_USER,
                           &(struct us_mmap_fields){.length = 1, .path = "/opt/app"});
        tape_sample(&tape, tape.recording.events.items[i % 2]);
    }
    struct us_writer_options options = {.pipe_format = variant & PIPE,
                                        .zstd_level = variant & ZSTD};
    int fd = tape_write(&tape, options, CHECKPOINT_EVERY);
    struct us_bytes bytes = tape_contents(fd);
    close(fd);
    tape_free(&tape);
    return bytes;
}

static void read_bytes(struct us_bytes bytes, struct outcome *outcome)
{
    int fd = tape_file(bytes);
    *outcome = (struct outcome){0};
    playback_open(&outcome->playback, fd, false);
    struct us_record record;
    struct us_sample_fields sample;
    while (playback_next(&outcome->playback, &record)) {
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        if (!us_parse_sample(&record, &sample))
            outcome->malformed++; /* the pipeline warns of it, with its offset */
        else if (outcome->samples++ < SAMPLES)
            outcome->ends[outcome->samples - 1] = record.offset + record.bytes.size;
    }
    outcome->complete = outcome->playback.source && outcome->playback.source->recording->complete;
    playback_close(&outcome->playback);
    close(fd);
}

static size_t samples_within(const struct outcome *whole, size_t size)
{
    size_t count = 0;
    while (count < SAMPLES && whole->ends[count] <= size)
        count++;
    return count;
}

/* Nothing marks the end of a pipe, so a cut between two of its records cannot be seen. */
static bool is_between_records(struct us_bytes bytes, bool big_endian, size_t size)
{
    size_t offset = US_PIPE_HEADER_SIZE;
    while (offset < size)
        offset += us_load16(bytes.data + offset + 6, big_endian);
    return offset == size;
}

TEST(a_file_cut_at_any_byte_gives_every_whole_sample_and_one_warning)
{
    size_t cuts = 0;
    for (int variant = 0; variant < VARIANTS; variant++) {
        struct us_bytes bytes = make_file(variant);
        struct outcome whole, cut = {0};
        read_bytes(bytes, &whole);
        assert_int_equal(whole.samples, SAMPLES);
        for (size_t size = 1, before = 0; size < bytes.size; size++, cuts++) {
            read_bytes((struct us_bytes){bytes.data, size}, &cut);
            assert_string_equal(cut.playback.error.message, "");
            assert_int_equal(cut.malformed, 0);
            if (variant & ZSTD)
                assert_in_range(cut.samples, before, before + CHECKPOINT_EVERY);
            else
                assert_int_equal(cut.samples, samples_within(&whole, size));
            before = cut.samples;
            if ((variant & PIPE) && is_between_records(bytes, variant & BIG_ENDIAN_FILE, size))
                continue;
            assert_false(cut.complete);
            assert_int_equal(cut.playback.warnings, 1);
            assert_non_null(strstr(cut.playback.warning, "cut short"));
        }
        assert_int_equal(cut.samples, SAMPLES);
        free((void *)bytes.data);
    }
    print_message("%zu cuts\n", cuts);
}

static bool names_an_offset(const struct outcome *outcome)
{
    return outcome->malformed || strstr(outcome->playback.error.message, "offset") ||
           strstr(outcome->playback.warning, "offset");
}

TEST(no_flipped_bit_loses_a_sample_in_silence)
{
    size_t harmless = 0, located = 0, otherwise_told = 0;
    for (int variant = 0; variant < ZSTD; variant += BIG_ENDIAN_FILE | PIPE) {
        struct us_bytes bytes = make_file(variant);
        uint8_t *data = (uint8_t *)bytes.data;
        for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
            struct outcome outcome;
            data[bit / 8] ^= (uint8_t)(1 << bit % 8);
            read_bytes(bytes, &outcome);
            data[bit / 8] ^= (uint8_t)(1 << bit % 8);
            if (outcome.samples >= SAMPLES)
                harmless++;
            else if (names_an_offset(&outcome))
                located++;
            else if (outcome.playback.error.status || outcome.playback.warnings)
                otherwise_told++;
            else
                fail_msg("variant %d, bit %zu of byte %zu: %zu samples\n", variant, bit % 8,
                         bit / 8, outcome.samples);
        }
        free(data);
    }
    print_message("%zu flips kept every sample, %zu named an offset, %zu gave another message\n",
                  harmless, located, otherwise_told);
}

TEST(a_file_that_shrinks_while_it_is_copied_fails_with_the_cause)
{
    struct tape tape;
    tape_init(&tape, 1, false);
    const struct us_event *event =
        tape_event(&tape, (struct us_attr){.sample_type = TAPE_BASIC_FIELDS});
    while (tape.records.bytes.count < 2 << 20)
        tape_sample(&tape, event);
    int fd = tape_write(&tape, (struct us_writer_options){0}, 0);
    struct playback playback;
    playback_open(&playback, fd, false);
    assert_int_equal(ftruncate(fd, 1000), 0);
    struct us_record record;
    while (playback_next(&playback, &record))
        continue;
    assert_string_equal(playback.error.message, "tape shrank while it was being read");
    playback_close(&playback);
    close(fd);
    tape_free(&tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_cut_at_any_byte_gives_every_whole_sample_and_one_warning),
        cmocka_unit_test(no_flipped_bit_loses_a_sample_in_silence),
        cmocka_unit_test(a_file_that_shrinks_while_it_is_copied_fails_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
