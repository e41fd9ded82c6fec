/* Fails each allocation of a whole export in turn. Either the export reports that and leaves no
 * file, or it did without and wrote the very same bytes. cmake/parts/allocation.cmake wraps. */
#include "output/export.h"
#include "support/tape.h"
#include "support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

static size_t countdown; /* zero lets every allocation succeed */

static bool fails(void)
{
    if (!countdown || --countdown)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter lists */
#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return fails() ? NULL : __real_##name arguments;                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t size), (text, size))

struct place {
    uintptr_t address;
    struct us_mmap_fields mmap;
};

static int find_segment(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct place *place = context;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && place->address - start < segment->p_memsz)
            place->mmap = (struct us_mmap_fields){.pid = 7,
                                                  .start = start,
                                                  .length = segment->p_memsz,
                                                  .file_offset = segment->p_offset,
                                                  .executable = true};
    }
    return 1; /* the program comes first */
}

/* Samples in this very program, so that there are tables, symbols and lines to load. */
static int make_recording(struct us_writer_options options)
{
    struct tape tape;
    tape_init(&tape, 1, US_HOST_BIG_ENDIAN);
    tape.recording.arch = us_arch_host() ? us_arch_host()->name : NULL;
    struct us_attr attr = {.sample_type =
                               TAPE_BASIC_FIELDS | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                           .flags = US_ATTR_SAMPLE_ID_ALL | US_ATTR_DEFER_CALLCHAIN,
                           .user_regs_mask = (UINT64_C(1) << 33) - 1};
    struct us_stamp stamp = {.event = tape_event(&tape, attr)};
    struct place place = {.address = (uintptr_t)find_segment};
    dl_iterate_phdr(find_segment, &place);
    char *program = realpath("/proc/self/exe", NULL);
    place.mmap.path = program;
    us_encode_comm(&tape.records, &stamp, &(struct us_comm_fields){7, 7, true, "app"});
    us_encode_mmap(&tape.records, &stamp, PERF_RECORD_MISC_USER, &place.mmap);
    us_encode_task(&tape.records, &stamp, PERF_RECORD_FORK,
                   &(struct us_task_fields){8, 7, 8, 7, false});
    free(program);

    uint64_t words[33];
    for (size_t i = 0; i < US_COUNT_OF(words); i++)
        words[i] = place.address;
    uint64_t chain[] = {PERF_CONTEXT_USER, place.address, (uintptr_t)make_recording + 8,
                        US_CONTEXT_USER_DEFERRED, 1};
    struct us_sample_fields sample = {
        .ip = place.address, .time = 9, .period = 1, .pid = 8, .tid = 8};
    for (uint32_t length = 3; length <= 5; length += 2) {
        sample.chain = (struct us_words){(const uint8_t *)chain, length, US_HOST_BIG_ENDIAN};
        us_encode_sample(&tape.records, stamp.event, PERF_RECORD_MISC_USER, &sample);
    }
    sample.time = 8;
    sample.chain.count = 0;
    sample.stack = (struct us_bytes){(const uint8_t *)words, sizeof words};
    sample.user_regs = (struct us_recorded_regs){
        true, false, sizeof(long) / 4, {sample.stack.data, US_COUNT_OF(words), US_HOST_BIG_ENDIAN}};
    us_encode_sample(&tape.records, stamp.event, PERF_RECORD_MISC_USER, &sample);
    int fd = tape_write(&tape, options, 0);
    tape_free(&tape);
    return fd;
}

static bool export(int fd, const struct us_export_options *options, struct us_error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct us_pipeline_options profile_options = {.jobs = 1, .no_inline = !options->jsonl.lines};
    struct us_source *source =
        us_reader_open(&(struct us_reader_options){.path = path, .name = "tape"}, error);
    struct us_pipeline *profile =
        source ? us_pipeline_create(source, &profile_options, error) : NULL;
    bool done = profile && us_export(profile, options, error);
    us_pipeline_destroy(profile);
    return done;
}

static struct us_bytes take_file(const char *path)
{
    int fd = open(path, O_RDONLY);
    assert_true(fd >= 0);
    struct us_bytes bytes = tape_contents(fd);
    close(fd);
    unlink(path);
    return bytes;
}

static size_t fail_each_allocation(int fd, const struct us_export_options *options)
{
    struct us_error error;
    assert_true(export(fd, options, &error));
    struct us_bytes expected = take_file(options->path);
    size_t turn = 0;
    for (bool reached = true; reached;) {
        error.status = US_OK;
        countdown = ++turn;
        bool done = export(fd, options, &error);
        reached = !countdown;
        countdown = 0;
        if (!done && (error.status != US_ERROR_MEMORY || access(options->path, F_OK) == 0))
            fail_msg("format %d, allocation %zu: %s", options->format, turn, error.message);
        struct us_bytes written = done ? take_file(options->path) : (struct us_bytes){0};
        if (done && (written.size != expected.size ||
                     memcmp(written.data, expected.data, written.size) != 0))
            fail_msg("format %d, allocation %zu: other output, no error", options->format, turn);
        free((void *)written.data);
    }
    free((void *)expected.data);
    return turn - 1;
}

TEST(every_allocation_of_every_export_may_fail)
{
    char folder[] = "/tmp/unspool-test-XXXXXX", path[sizeof folder + 4];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/out", folder);
    size_t total = 0;
    for (int format = 0; format < US_FORMAT_COUNT; format++) {
        int fd = make_recording(
            (struct us_writer_options){.pipe_format = format & 1, .zstd_level = format & 2});
        struct us_export_options options = {.format = (enum us_format)format, .path = path};
        options.jsonl.lines = options.jsonl.regs = format == US_FORMAT_JSONL;
        size_t count = fail_each_allocation(fd, &options);
        assert_true(count > 30);
        total += count;
        close(fd);
    }
    assert_int_equal(rmdir(folder), 0); /* so no temporary file was left */
    print_message("%zu allocations\n", total);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_allocation_of_every_export_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
