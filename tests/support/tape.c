#include "support/tape.h"

#include "source/attr.h"
#include "source/layout.h"
#include "support/unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { POOL_WORDS = 64, MOST_ITEMS = 6 };

void tape_init(struct tape *tape, uint64_t seed, bool big_endian)
{
    *tape = (struct tape){.seed = seed << 32, .time = 1000, .records.big_endian = big_endian};
    tape->recording = (struct us_recording){.name = "tape",
                                            .big_endian = big_endian,
                                            .complete = true,
                                            .arch = big_endian ? "ppc64" : "x86_64",
                                            .kernel = "6.1.0",
                                            .command_line = "record it",
                                            .cpu_count = 3};
}

void tape_free(struct tape *tape)
{
    us_recording_free(&tape->recording);
    us_encoder_free(&tape->records);
}

const struct us_event *tape_event(struct tape *tape, struct us_attr attr)
{
    struct us_encoder raw = {.big_endian = tape->recording.big_endian};
    struct us_error error;
    char name[32];
    snprintf(name, sizeof name, "event %zu", tape->recording.events.count);
    us_attr_encode(&raw, &attr, (struct us_bytes){0}, US_ATTR_KNOWN_SIZE);
    struct us_event *event =
        us_recording_add_event(&tape->recording, us_encoded(&raw), name, &error);
    assert_non_null(event);
    assert_true(us_recording_add_id(&tape->recording, event, event->index + 1, &error));
    us_encoder_free(&raw);
    return event;
}

static uint64_t random_if(struct tape *tape, uint64_t wanted)
{
    return wanted ? test_random(&tape->seed) >> 1 : 0;
}

static uint32_t random_count(struct tape *tape, uint64_t wanted)
{
    return (uint32_t)(random_if(tape, wanted) % MOST_ITEMS);
}

static struct us_recorded_regs random_regs(struct tape *tape, uint64_t wanted, uint64_t mask,
                                           const uint64_t *pool)
{
    uint64_t abi = random_if(tape, wanted) % 3;
    return (struct us_recorded_regs){
        wanted,
        false,
        abi,
        {(const uint8_t *)pool, abi ? us_bit_count(mask) : 0, US_HOST_BIG_ENDIAN}};
}

static uint32_t read_words(uint64_t format, uint64_t members)
{
    uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    uint32_t each = 1 + us_bit_count(format & (PERF_FORMAT_ID | US_FORMAT_LOST));
    return us_bit_count(format & times) +
           (format & PERF_FORMAT_GROUP ? 1 + (uint32_t)members * each : each);
}

struct us_sample_fields tape_sample(struct tape *tape, const struct us_event *event)
{
    static uint64_t pool[POOL_WORDS];
    for (size_t i = 0; i < POOL_WORDS; i++)
        pool[i] = random_if(tape, true);
    pool[0] %= MOST_ITEMS; /* the members of a group */
    const uint8_t *bytes = (const uint8_t *)pool;
    const struct us_attr *attr = &event->attr;
    uint64_t type = attr->sample_type;
    tape->time += random_count(tape, true);
    struct us_sample_fields sample = {.time = type & PERF_SAMPLE_TIME ? tape->time : 0};
    sample.id = type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) ? event->index + 1 : 0;
    sample.ip = random_if(tape, type & PERF_SAMPLE_IP);
    sample.address = random_if(tape, type & PERF_SAMPLE_ADDR);
    sample.stream_id = random_if(tape, type & PERF_SAMPLE_STREAM_ID);
    sample.period = type & PERF_SAMPLE_PERIOD ? random_if(tape, true) >> 40 : 1;
    sample.weight = (uint32_t)random_if(tape, type & PERF_SAMPLE_WEIGHT_TYPE);
    sample.data_source = random_if(tape, type & PERF_SAMPLE_DATA_SRC);
    sample.physical_address = random_if(tape, type & PERF_SAMPLE_PHYS_ADDR);
    sample.pid = random_count(tape, type & PERF_SAMPLE_TID);
    sample.tid = random_count(tape, type & PERF_SAMPLE_TID);
    sample.cpu = random_count(tape, type & PERF_SAMPLE_CPU);
    sample.read = sample.chain = sample.branches = (struct us_words){bytes, 0, US_HOST_BIG_ENDIAN};
    sample.read.count = type & PERF_SAMPLE_READ ? read_words(attr->read_format, pool[0]) : 0;
    sample.chain.count = random_count(tape, type & PERF_SAMPLE_CALLCHAIN);
    sample.branches.count = 3 * random_count(tape, type & PERF_SAMPLE_BRANCH_STACK);
    sample.raw =
        (struct us_bytes){bytes, type & PERF_SAMPLE_RAW ? 4 + 8 * random_count(tape, 1) : 0};
    sample.stack = (struct us_bytes){bytes, 7 * random_count(tape, type & PERF_SAMPLE_STACK_USER)};
    sample.user_regs = random_regs(tape, type & PERF_SAMPLE_REGS_USER, attr->user_regs_mask, pool);
    sample.intr_regs = random_regs(tape, type & PERF_SAMPLE_REGS_INTR, attr->intr_regs_mask, pool);
    us_encode_sample(&tape->records, event, PERF_RECORD_MISC_USER, &sample);
    assert_false(tape->records.failed);
    return sample;
}

bool tape_next(const struct tape *tape, size_t *offset, struct us_record *record)
{
    if (*offset == tape->records.bytes.count)
        return false;
    const uint8_t *at = tape->records.bytes.items + *offset;
    size_t size = us_load16(at + 6, tape->recording.big_endian);
    *record = (struct us_record){.offset = *offset};
    assert_true(us_record_decode(&tape->recording, (struct us_bytes){at, size}, record));
    *offset += size;
    return true;
}

int tape_file(struct us_bytes contents)
{
    int fd = memfd_create("tape", 0);
    assert_true(fd >= 0);
    if (contents.size)
        assert_int_equal(write(fd, contents.data, contents.size), contents.size);
    return fd;
}

int tape_write(const struct tape *tape, struct us_writer_options options, size_t period)
{
    struct us_error error;
    options.fd = tape_file((struct us_bytes){0});
    options.name = "tape";
    struct us_writer *writer = us_writer_create(&tape->recording, &options, &error);
    assert_non_null(writer);
    struct us_record record;
    for (size_t offset = 0, count = 1; tape_next(tape, &offset, &record); count++) {
        assert_true(us_writer_record(writer, &record, &error));
        if (period && count % period == 0)
            assert_true(us_writer_checkpoint(writer, &error));
    }
    assert_true(us_writer_finish(writer, &error));
    assert_int_equal(us_writer_size(writer), lseek(options.fd, 0, SEEK_END));
    us_writer_destroy(writer);
    return options.fd;
}

struct us_bytes tape_contents(int fd)
{
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    uint8_t *bytes = malloc(size + 1);
    assert_int_equal(pread(fd, bytes, size, 0), size);
    return (struct us_bytes){bytes, size};
}

static void note_warning(void *context, const char *message)
{
    struct playback *playback = context;
    size_t used = strlen(playback->warning);
    snprintf(playback->warning + used, sizeof playback->warning - used, "%s\n", message);
    playback->warnings++;
}

void playback_open(struct playback *playback, int fd, bool map_file)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    *playback = (struct playback){0};
    struct us_reader_options options = {
        .path = path, .name = "tape", .map_file = map_file, .warnings = {note_warning, playback}};
    playback->source = us_reader_open(&options, &playback->error);
}

bool playback_next(struct playback *playback, struct us_record *record)
{
    return playback->source &&
           playback->source->next(playback->source, record, &playback->error) == US_NEXT_ITEM;
}

void playback_close(struct playback *playback)
{
    if (playback->source)
        playback->source->close(playback->source);
}
