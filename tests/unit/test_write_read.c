/* Seeded properties: what is encoded parses back, and what is written reads back. */
#include "perfdata/read/order.h"
#include "source/attr.h"
#include "source/layout.h"
#include "support/tape.h"
#include "support/unit.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static const struct us_attr basic = {.sample_type = TAPE_BASIC_FIELDS,
                                     .flags = US_ATTR_SAMPLE_ID_ALL};
static const struct us_recorded_binary binary = {"/opt/app", {8, "12345678"}, -1, 2};

static struct us_attr random_attr(uint64_t *seed, uint64_t always)
{
    struct us_attr attr = {.flags = US_ATTR_SAMPLE_ID_ALL};
    attr.sample_type = (test_random(seed) & US_SAMPLE_KNOWN) | always;
    attr.read_format = test_random(seed) & 31;
    attr.branch_sample_type =
        test_random(seed) & (PERF_SAMPLE_BRANCH_HW_INDEX | US_BRANCH_COUNTERS);
    attr.user_regs_mask = test_random(seed);
    attr.intr_regs_mask = test_random(seed);
    return attr;
}

static void assert_same_words(struct us_words left, struct us_words right)
{
    assert_int_equal(left.count, right.count);
    for (size_t i = 0; i < left.count; i++)
        assert_int_equal(us_word(left, i), us_word(right, i));
}

static void assert_same_bytes(struct us_bytes left, struct us_bytes right)
{
    assert_int_equal(left.size, right.size);
    assert_memory_equal(left.data, right.data, left.size);
}

static void assert_same_sample(const struct us_sample_fields *left,
                               const struct us_sample_fields *right)
{
    assert_memory_equal(left, right, offsetof(struct us_sample_fields, cpu) + sizeof left->cpu);
    assert_same_words(left->read, right->read);
    assert_same_words(left->chain, right->chain);
    assert_same_words(left->branches, right->branches);
    assert_same_bytes(left->raw, right->raw);
    assert_same_bytes(left->stack, right->stack);
    assert_int_equal(left->user_regs.abi, right->user_regs.abi);
    assert_same_words(left->user_regs.values, right->user_regs.values);
    assert_int_equal(left->intr_regs.abi, right->intr_regs.abi);
    assert_same_words(left->intr_regs.values, right->intr_regs.values);
}

TEST(attrs_keep_every_field_in_both_byte_orders)
{
    for (uint64_t seed = 0; seed < 1000;) {
        uint64_t raw[18];
        for (size_t i = 0; i < US_COUNT_OF(raw); i++)
            raw[i] = test_random(&seed);
        struct us_bytes bytes = {(const uint8_t *)raw, sizeof raw};
        struct us_encoder encoder = {.big_endian = raw[0] & 1};
        struct us_attr attr = us_attr_decode(bytes, encoder.big_endian);
        us_attr_encode(&encoder, &attr, bytes, sizeof raw);
        assert_memory_equal(encoder.bytes.items + 8, raw + 1, sizeof raw - 8);
        us_encoder_free(&encoder);
    }
}

TEST(a_big_endian_precision_keeps_its_value)
{
    uint8_t raw[US_ATTR_MIN_SIZE] = {[40] = 0x80, [41] = 0x01}; /* disabled, precise_ip = 2 */
    struct us_attr attr = us_attr_decode((struct us_bytes){raw, sizeof raw}, true);
    assert_int_equal(attr.flags, US_ATTR_DISABLED | UINT64_C(2) << US_ATTR_PRECISE_SHIFT);
}

TEST(samples_with_any_fields_parse_back)
{
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct tape tape;
        tape_init(&tape, seed, seed % 2);
        const struct us_event *event = tape_event(&tape, random_attr(&tape.seed, 0));
        struct us_sample_fields written = tape_sample(&tape, event), parsed = {0};
        struct us_record record;
        assert_true(tape_next(&tape, &(size_t){0}, &record));
        assert_int_equal(record.time, written.time);
        memset(&parsed, 0xff, sizeof parsed);
        assert_true(us_parse_sample(&record, &parsed));
        assert_same_sample(&written, &parsed);
        assert_false(parsed.trailer.present);
        tape_free(&tape);
    }
}

TEST(an_edit_changes_only_what_it_names)
{
    static const uint64_t chain[] = {PERF_CONTEXT_USER, 0x1000, 0x2000};
    static const uint8_t frames[] = {US_VIA_SAMPLE | US_TRAILER_EXACT, US_VIA_CFI};
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct tape tape;
        tape_init(&tape, seed, seed & 1);
        struct us_attr attr = random_attr(&tape.seed, 0);
        struct us_sample_fields expected = tape_sample(&tape, tape_event(&tape, attr)),
                                parsed = {0};
        struct us_sample_edit edit = {
            chain,
            3,
            seed & 2,
            seed & 4,
            {true, US_END_NO_BINARY, true, true, 4, 99, {frames, 2}, {0}}};
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
        if (seed & 8)
            attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        expected.chain = (struct us_words){(const uint8_t *)chain, 3, US_HOST_BIG_ENDIAN};
        if ((seed & 8) || !edit.keep_user_regs)
            expected.user_regs = (struct us_recorded_regs){0};
        if ((seed & 8) || !edit.keep_stack)
            expected.stack.size = 0;

        struct us_record record;
        struct us_encoder edited = {.big_endian = seed & 1};
        assert_true(tape_next(&tape, &(size_t){0}, &record));
        assert_true(us_encode_edited_sample(&edited, &record, attr.sample_type, &edit));
        record.bytes = us_encoded(&edited);
        record.event = tape_event(&tape, attr);
        assert_true(us_parse_sample(&record, &parsed));
        assert_same_sample(&expected, &parsed);
        assert_true(parsed.trailer.present && parsed.trailer.caller_missing);
        assert_int_equal(parsed.trailer.end, US_END_NO_BINARY);
        assert_int_equal(parsed.trailer.task_word_size, 4);
        assert_int_equal(parsed.trailer.dump_needed, 99);
        assert_same_bytes(parsed.trailer.frames, edit.trailer.frames);
        us_encoder_free(&edited);
        tape_free(&tape);
    }
}

TEST(a_long_chain_takes_its_room_from_the_dump)
{
    static uint64_t words[8200];
    struct tape tape;
    tape_init(&tape, 1, false);
    uint64_t type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER;
    struct us_sample_fields sample = {.stack = {(const uint8_t *)words, 65000}};
    us_encode_sample(&tape.records, tape_event(&tape, (struct us_attr){.sample_type = type}), 0,
                     &sample);
    struct us_record record;
    struct us_encoder edited = {0};
    assert_true(tape_next(&tape, &(size_t){0}, &record));
    struct us_sample_edit edit = {.chain = words, .chain_count = 8190, .keep_stack = true};
    assert_false(us_encode_edited_sample(&edited, &record, type, &edit));
    assert_int_equal(edited.bytes.count, 0);
    edit.chain_count = 1000;
    assert_true(us_encode_edited_sample(&edited, &record, type, &edit));
    record.bytes = us_encoded(&edited);
    assert_true(us_parse_sample(&record, &sample));
    assert_int_equal(record.bytes.size, 65528);
    assert_int_equal(sample.chain.count, 1000);
    assert_int_equal(sample.stack.size, 65528 - 8000 - 32);
    us_encoder_free(&edited);
    tape_free(&tape);
}

TEST(side_records_parse_back)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct tape tape;
        tape_init(&tape, seed, seed & 1);
        struct us_stamp stamp = {tape_event(&tape, random_attr(&tape.seed, PERF_SAMPLE_TIME)), 55,
                                 1};
        struct us_mmap_fields mmap = {
            1, 2, 3, 4, 5, .inode = seed & 2 ? 0 : 6, .executable = seed & 4, .path = "/a/path"};
        if (seed & 2)
            mmap.build_id = binary.build_id;
        us_encode_mmap(&tape.records, &stamp, PERF_RECORD_MISC_USER, &mmap);
        us_encode_comm(&tape.records, &stamp, &(struct us_comm_fields){1, 2, true, "12345678"});
        us_encode_task(&tape.records, &stamp, PERF_RECORD_FORK,
                       &(struct us_task_fields){1, 2, 3, 4, true});
        us_encode_lost(&tape.records, &stamp, 42);
        struct us_record records[4];
        for (size_t i = 0, offset = 0; i < 4; i++) {
            assert_true(tape_next(&tape, &offset, &records[i]));
            assert_int_equal(records[i].time, 55);
            assert_int_equal(us_record_natural_size(&records[i]), records[i].bytes.size);
        }
        struct us_mmap_fields mapped;
        struct us_comm_fields comm;
        struct us_task_fields task;
        assert_true(us_parse_mmap(&records[0], &mapped));
        assert_memory_equal(&mapped, &mmap, offsetof(struct us_mmap_fields, executable) + 1);
        assert_string_equal(mapped.path, "/a/path");
        assert_true(us_parse_comm(&records[1], &comm) && comm.exec && comm.tid == 2);
        assert_string_equal(comm.name, "12345678");
        assert_true(us_parse_task(&records[2], &task) && task.synthesized && task.parent_tid == 4);
        assert_int_equal(us_record_lost(&records[3]), 42);
        tape_free(&tape);
    }
}

/* Returns how many records came, all of them the tape's first. */
static size_t play_against(struct playback *playback, const struct tape *tape)
{
    struct us_record read, written;
    size_t count = 0;
    for (size_t offset = 0; playback_next(playback, &read); count++) {
        assert_true(tape_next(tape, &offset, &written));
        assert_same_bytes(read.bytes, written.bytes);
        assert_int_equal(read.event->index, written.event->index);
    }
    assert_string_equal(playback->error.message, "");
    return count;
}

static void assert_described(const struct us_recording *read, const struct tape *tape)
{
    assert_string_equal(read->arch, tape->recording.arch);
    assert_string_equal(read->command_line, "record it");
    assert_int_equal(read->cpu_count, 3);
    assert_int_equal(read->events.count, tape->recording.events.count);
    for (size_t i = 0; i < read->events.count; i++)
        assert_string_equal(read->events.items[i]->name, tape->recording.events.items[i]->name);
    assert_true(read->binaries.count >= 1);
    assert_string_equal(read->binaries.items[0].path, binary.path);
    assert_memory_equal(&read->binaries.items[0].build_id, &binary.build_id,
                        sizeof binary.build_id);
}

TEST(every_kind_of_file_reads_back)
{
    for (uint64_t seed = 0; seed < 64; seed++) {
        struct tape tape;
        struct us_error error;
        tape_init(&tape, seed, seed & 1);
        for (uint64_t i = 0; i <= seed % 3; i++)
            tape_event(&tape, random_attr(&tape.seed, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME));
        assert_true(us_recording_add_binary(&tape.recording, &binary, &error));
        struct us_bytes tracing = {(const uint8_t *)"formats.", 8};
        assert_true(
            us_recording_add_feature(&tape.recording, US_FEATURE_TRACING_DATA, tracing, &error));
        size_t count = seed < 16 ? 12000 : (size_t)seed - 16; /* several windows, or down to none */
        for (size_t i = 0; i < count; i++)
            tape_sample(&tape, tape.recording.events.items[i % tape.recording.events.count]);
        struct us_writer_options options = {.pipe_format = seed & 2,
                                            .zstd_level = seed & 4 ? 1 : 0};
        int fd = tape_write(&tape, options, seed < 16 ? 0 : 7);
        struct playback playback;
        playback_open(&playback, fd, seed & 8);
        assert_int_equal(play_against(&playback, &tape), count);
        assert_string_equal(playback.warning, "");
        const struct us_recording *read = playback.source->recording;
        assert_true(read->complete);
        assert_described(read, &tape);
        assert_same_bytes(us_recording_feature(read, US_FEATURE_TRACING_DATA)->bytes, tracing);
        playback_close(&playback);
        close(fd);
        tape_free(&tape);
    }
}

static void drop_dumps(void *context, const struct us_event *event, struct us_attr *attr)
{
    (void)context, (void)event;
    attr->sample_type = TAPE_BASIC_FIELDS;
}

TEST(a_late_event_is_written_under_its_edited_attr)
{
    for (int pipe_format = 0; pipe_format < 2; pipe_format++) {
        struct tape tape;
        struct us_error error;
        tape_init(&tape, 5, false);
        tape_event(&tape, basic);
        struct us_writer_options options = {tape_file((struct us_bytes){0}), "tape", pipe_format,
                                            .edit_attr = drop_dumps};
        struct us_writer *writer = us_writer_create(&tape.recording, &options, &error);
        struct us_attr dumping = basic;
        dumping.sample_type |= PERF_SAMPLE_STACK_USER;
        struct us_sample_fields expected = tape_sample(&tape, tape_event(&tape, dumping)),
                                parsed = {0};
        expected.stack.size = 0;
        struct us_record record;
        assert_true(tape_next(&tape, &(size_t){0}, &record));
        assert_true(us_writer_record(writer, &record, &error) && us_writer_finish(writer, &error));
        us_writer_destroy(writer);
        struct playback playback;
        playback_open(&playback, options.fd, false);
        assert_true(playback_next(&playback, &record) && us_parse_sample(&record, &parsed));
        assert_string_equal(record.event->name, "event 1");
        assert_int_equal(record.event->attr.sample_type, TAPE_BASIC_FIELDS);
        assert_same_sample(&expected, &parsed);
        playback_close(&playback);
        close(options.fd);
        tape_free(&tape);
    }
}

/* Returns how many records the last checkpoint that succeeded has promised. */
static size_t write_until_full(const struct tape *tape, struct us_writer_options options,
                               rlim_t room, struct us_error *error)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max});
    struct us_writer *writer = us_writer_create(&tape->recording, &options, error);
    bool ok = writer && us_writer_binary(writer, &binary, error);
    struct us_record record;
    size_t promised = 0;
    for (size_t offset = 0, count = 1; ok && tape_next(tape, &offset, &record); count++) {
        ok = us_writer_record(writer, &record, error) &&
             (count % 10 || us_writer_checkpoint(writer, error));
        promised = ok && count % 10 == 0 ? count : promised;
    }
    if (ok)
        us_writer_finish(writer, error);
    us_writer_destroy(writer);
    setrlimit(RLIMIT_FSIZE, &usual);
    return promised;
}

TEST(a_disk_that_fills_at_any_byte_keeps_the_last_checkpoint)
{
    for (int variant = 0; variant < 4; variant++) {
        struct tape tape;
        tape_init(&tape, 9, variant & 1);
        const struct us_event *event = tape_event(&tape, basic);
        for (int i = 0; i < 25; i++)
            tape_sample(&tape, event);
        struct us_error error = {.status = US_ERROR_SYSTEM};
        for (rlim_t room = 0; error.status; room += variant ? 7 : 1) {
            struct us_writer_options options = {tape_file((struct us_bytes){0}), "tape",
                                                .zstd_level = variant & 2};
            error.status = US_OK;
            size_t promised = write_until_full(&tape, options, room, &error);
            if (error.status)
                assert_string_equal(error.message, "cannot write tape: File too large");
            struct playback playback;
            playback_open(&playback, options.fd, false);
            if (promised) {
                assert_in_range(play_against(&playback, &tape), promised, 25);
                assert_described(playback.source->recording, &tape);
                assert_int_equal(playback.source->recording->complete, !error.status);
                assert_int_equal(playback.warnings, error.status != US_OK);
            }
            playback_close(&playback);
            close(options.fd);
        }
        tape_free(&tape);
    }
}

static int compare_records(const void *left_pointer, const void *right_pointer)
{
    const struct us_record *left = left_pointer, *right = right_pointer;
    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    return left->offset < right->offset ? -1 : 1;
}

static size_t pop_all(struct us_order *order, const struct us_record *sorted, size_t done)
{
    struct us_record record;
    struct us_error error;
    for (; us_order_pop(order, &record, &error) == US_NEXT_ITEM; done++) {
        assert_int_equal(record.offset, sorted[done].offset);
        assert_ptr_equal(record.bytes.data, sorted[done].bytes.data);
    }
    return done;
}

TEST(rounds_of_several_cpus_merge_into_a_stable_sort)
{
    enum { ROUNDS = 20, CPUS = 5, EACH = 8, COUNT = ROUNDS * CPUS * EACH };
    static struct us_record records[COUNT], sorted[COUNT];
    for (uint64_t seed = 0; seed < 50; seed++) {
        struct tape tape;
        tape_init(&tape, seed, false);
        const struct us_event *event = tape_event(&tape, basic);
        for (size_t i = 0; i < COUNT; i++) {
            /* A round's records last up to 60, so they overlap those of the next round only. */
            if (i % EACH == 0)
                tape.time = 1 + i / (CPUS * EACH) * 35 + test_random(&tape.seed) % 20;
            tape_sample(&tape, event);
        }
        struct us_chunk chunk = {.references = 1};
        for (size_t i = 0, offset = 0; i < COUNT && tape_next(&tape, &offset, &records[i]); i++)
            records[i].chunk = &chunk;
        qsort(memcpy(sorted, records, sizeof sorted), COUNT, sizeof *sorted, compare_records);

        struct us_order *order = us_order_create(&tape.recording);
        struct us_error error;
        size_t done = 0;
        for (size_t i = 0; i < COUNT; i++) {
            assert_true(us_order_push(order, &records[i], &error));
            if ((i + 1) % (CPUS * EACH) == 0)
                us_order_end_round(order);
            done = pop_all(order, sorted, done);
        }
        assert_in_range(done, COUNT - CPUS * EACH, COUNT - 1);
        us_order_flush(order);
        assert_int_equal(pop_all(order, sorted, done), COUNT);
        us_order_destroy(order);
        assert_int_equal(chunk.references, 1);
        tape_free(&tape);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attrs_keep_every_field_in_both_byte_orders),
        cmocka_unit_test(a_big_endian_precision_keeps_its_value),
        cmocka_unit_test(samples_with_any_fields_parse_back),
        cmocka_unit_test(an_edit_changes_only_what_it_names),
        cmocka_unit_test(a_long_chain_takes_its_room_from_the_dump),
        cmocka_unit_test(side_records_parse_back),
        cmocka_unit_test(every_kind_of_file_reads_back),
        cmocka_unit_test(a_late_event_is_written_under_its_edited_attr),
        cmocka_unit_test(a_disk_that_fills_at_any_byte_keeps_the_last_checkpoint),
        cmocka_unit_test(rounds_of_several_cpus_merge_into_a_stable_sort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
