/* Any bytes as a recording: through the reader, the pipeline, a text format and the writer. The
 * size of the input picks the format, so that an input is still a plain perf.data. */
#include "output/export.h"
#include "output/text/info.h"
#include "perfdata/read/reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PATH_SIZE = 32, PIPE_CAPACITY = 64 << 10 };

static int descriptor_with(const uint8_t *data, size_t size, bool as_pipe)
{
    int ends[2];
    if (!as_pipe)
        ends[0] = ends[1] = memfd_create("recording", 0);
    else if (pipe(ends) != 0)
        abort();
    if (write(ends[1], data, size) != (ssize_t)size)
        abort();
    if (as_pipe)
        close(ends[1]);
    return ends[0];
}

static struct us_pipeline *open_profile(int fd, bool map_file)
{
    /* Nothing of this machine may take part, or a finding would not repeat elsewhere. */
    static const struct us_pipeline_options options = {
        .store = {.symfs = "/dev/null", .sealed = true}, .jobs = 1, .stitch = true};
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct us_error error = {0};
    struct us_source *source =
        us_reader_open(&(struct us_reader_options){.path = path, .map_file = map_file}, &error);
    if (!source && !error.status)
        abort();
    return source ? us_pipeline_create(source, &options, &error) : NULL;
}

static void describe(struct us_pipeline *profile)
{
    struct us_error error;
    struct us_info info = {0};
    struct us_sink sink;
    us_sink_open_memory(&sink);
    if (us_info_gather(&info, profile, &error)) {
        us_write_info(&info, &sink);
        us_write_info_json(&info, &sink);
    }
    us_sink_discard(&sink);
    us_info_free(&info);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t choice = size / 8 % (US_FORMAT_COUNT + 1);
    int fd = descriptor_with(data, size, size <= PIPE_CAPACITY && size / 64 % 4 == 0);
    struct us_pipeline *profile = open_profile(fd, size % 2);
    struct us_export_options options = {
        .format = (enum us_format)choice, .path = "/dev/null", .jsonl = {true, true}};
    struct us_error error = {0};
    if (profile && choice == US_FORMAT_COUNT)
        describe(profile);
    else if (profile && !us_export(profile, &options, &error) && !error.status)
        abort();
    us_pipeline_destroy(profile);
    close(fd);
    return 0;
}
