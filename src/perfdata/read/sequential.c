/* libarchive could decompress in one call, but it is optional, checks no gzip checksum, and drops
 * the last block of a file that was cut short. */
#include "perfdata/read/sequential.h"

#include "source/bounds.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <lzma.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { INPUT_SIZE = 128 << 10, LONGEST_MAGIC = 6, PIPE_SIZE = 1 << 20 };

enum step { STEP_MORE, STEP_END_OF_MEMBER, STEP_DAMAGED, STEP_NO_MEMORY, STEP_LARGE_WINDOW };

struct us_sequential {
    int fd;
    const char *name;
    const struct codec *codec; /* null when the bytes are plain */
    union {
        z_stream gzip;
        lzma_stream xz;
        ZSTD_DCtx *zstd;
    } state;
    ZSTD_inBuffer input;
    uint64_t consumed, produced;
    bool input_ended, inside_member, cut;
    struct us_error pending; /* met after bytes that had to be handed out first */
    uint8_t buffer[INPUT_SIZE];
};

struct codec {
    const char *name, *magic;
    size_t magic_size;
    bool (*start)(struct us_sequential *stream);
    enum step (*step)(struct us_sequential *stream, ZSTD_outBuffer *output);
    void (*stop)(struct us_sequential *stream);
};

static bool start_gzip(struct us_sequential *stream)
{
    return inflateInit2(&stream->state.gzip, 16 + MAX_WBITS) == Z_OK;
}

static enum step step_gzip(struct us_sequential *stream, ZSTD_outBuffer *output)
{
    z_stream *gzip = &stream->state.gzip;
    gzip->next_in = stream->buffer + stream->input.pos;
    gzip->avail_in = (uInt)(stream->input.size - stream->input.pos);
    gzip->next_out = output->dst;
    gzip->avail_out = (uInt)output->size;
    int status = inflate(gzip, Z_NO_FLUSH);
    stream->input.pos = stream->input.size - gzip->avail_in;
    output->pos = output->size - gzip->avail_out;
    if (status == Z_STREAM_END)
        return inflateReset(gzip) == Z_OK ? STEP_END_OF_MEMBER : STEP_DAMAGED;
    if (status == Z_OK || status == Z_BUF_ERROR)
        return STEP_MORE;
    return status == Z_MEM_ERROR ? STEP_NO_MEMORY : STEP_DAMAGED;
}

static void stop_gzip(struct us_sequential *stream)
{
    inflateEnd(&stream->state.gzip);
}

static bool start_xz(struct us_sequential *stream)
{
    return lzma_stream_decoder(&stream->state.xz, UINT64_C(1) << US_MAX_WINDOW_LOG,
                               LZMA_CONCATENATED) == LZMA_OK;
}

static enum step step_xz(struct us_sequential *stream, ZSTD_outBuffer *output)
{
    lzma_stream *xz = &stream->state.xz;
    xz->next_in = stream->buffer + stream->input.pos;
    xz->avail_in = stream->input.size - stream->input.pos;
    xz->next_out = output->dst;
    xz->avail_out = output->size;
    lzma_ret status = lzma_code(xz, stream->input_ended ? LZMA_FINISH : LZMA_RUN);
    stream->input.pos = stream->input.size - xz->avail_in;
    output->pos = output->size - xz->avail_out;
    if (status == LZMA_STREAM_END)
        return STEP_END_OF_MEMBER;
    if (status == LZMA_OK || status == LZMA_BUF_ERROR)
        return STEP_MORE;
    if (status == LZMA_MEMLIMIT_ERROR)
        return STEP_LARGE_WINDOW;
    return status == LZMA_MEM_ERROR ? STEP_NO_MEMORY : STEP_DAMAGED;
}

static void stop_xz(struct us_sequential *stream)
{
    lzma_end(&stream->state.xz);
}

static bool start_zstd(struct us_sequential *stream)
{
    stream->state.zstd = ZSTD_createDCtx();
    return stream->state.zstd && !ZSTD_isError(ZSTD_DCtx_setParameter(
                                     stream->state.zstd, ZSTD_d_windowLogMax, US_MAX_WINDOW_LOG));
}

static enum step step_zstd(struct us_sequential *stream, ZSTD_outBuffer *output)
{
    size_t status = ZSTD_decompressStream(stream->state.zstd, output, &stream->input);
    switch (ZSTD_getErrorCode(status)) {
    case ZSTD_error_no_error:
        return status ? STEP_MORE : STEP_END_OF_MEMBER;
    case ZSTD_error_memory_allocation:
        return STEP_NO_MEMORY;
    case ZSTD_error_frameParameter_windowTooLarge:
        return STEP_LARGE_WINDOW;
    default:
        return STEP_DAMAGED;
    }
}

static void stop_zstd(struct us_sequential *stream)
{
    ZSTD_freeDCtx(stream->state.zstd);
}

static const struct codec *codec_of(struct us_bytes start)
{
    static const struct codec codecs[] = {
        {"gzip", "\x1f\x8b", 2, start_gzip, step_gzip, stop_gzip},
        {"xz", "\xfd\x37zXZ", 6, start_xz, step_xz, stop_xz},
        {"zstd", "\x28\xb5\x2f\xfd", 4, start_zstd, step_zstd, stop_zstd},
        {"zstd", "\x50\x2a\x4d\x18", 4, start_zstd, step_zstd, stop_zstd}, /* pzstd's */
    };
    for (size_t i = 0; i < US_COUNT_OF(codecs); i++)
        if (start.size >= codecs[i].magic_size &&
            memcmp(start.data, codecs[i].magic, codecs[i].magic_size) == 0)
            return &codecs[i];
    return NULL;
}

bool us_is_compressed(struct us_bytes start)
{
    return codec_of(start);
}

static bool readable(int fd, int milliseconds)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) != 0;
}

static bool read_some(struct us_sequential *stream, uint8_t *buffer, size_t size, size_t *got,
                      struct us_error *error)
{
    ssize_t count = 0;
    while (!stream->input_ended && (count = read(stream->fd, buffer, size)) < 0) {
        if (errno == EAGAIN)
            readable(stream->fd, -1);
        else if (errno != EINTR)
            return us_fail_errno(error, "cannot read %s", stream->name);
    }
    *got = (size_t)count;
    stream->input_ended = count == 0;
    return true;
}

static bool fill_input(struct us_sequential *stream, struct us_error *error)
{
    ZSTD_inBuffer *input = &stream->input;
    if (input->pos == input->size)
        input->pos = input->size = 0;
    size_t got = 0;
    if (!read_some(stream, stream->buffer + input->size, INPUT_SIZE - input->size, &got, error))
        return false;
    input->size += got;
    return true;
}

struct us_sequential *us_sequential_open(int fd, const char *name, struct us_error *error)
{
    struct us_sequential *stream = calloc(1, sizeof *stream);
    if (!stream) {
        us_fail_memory(error);
        return NULL;
    }
    stream->fd = fd;
    stream->name = name;
    stream->input.src = stream->buffer;
    /* A larger pipe means fewer switches between the writer and us. */
    (void)fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
    bool ok = true;
    while (ok && stream->input.size < LONGEST_MAGIC && !stream->input_ended)
        ok = fill_input(stream, error);
    stream->codec = codec_of((struct us_bytes){stream->buffer, stream->input.size});
    if (ok && (!stream->codec || stream->codec->start(stream) || us_fail_memory(error)))
        return stream;
    us_sequential_close(stream);
    return NULL;
}

void us_sequential_close(struct us_sequential *stream)
{
    if (stream && stream->codec)
        stream->codec->stop(stream);
    free(stream);
}

bool us_check_expansion(const char *name, uint64_t compressed, uint64_t expanded,
                        struct us_error *error)
{
    return expanded <= US_EXPANSION_ALLOWANCE + compressed * US_MAX_EXPANSION ||
           us_fail(error, US_ERROR_LIMIT,
                   "%s decompresses to more than the limit of %d MiB plus %d times its size", name,
                   US_EXPANSION_ALLOWANCE >> 20, US_MAX_EXPANSION);
}

static bool check_step(const struct us_sequential *stream, enum step step, struct us_error *error)
{
    if (step == STEP_NO_MEMORY)
        return us_fail_memory(error);
    if (step == STEP_LARGE_WINDOW)
        return us_fail(error, US_ERROR_LIMIT,
                       "%s: its %s window is larger than the limit of %d MiB; decompress it first",
                       stream->name, stream->codec->name, 1 << (US_MAX_WINDOW_LOG - 20));
    if (step == STEP_DAMAGED)
        return us_fail(error, US_ERROR_FORMAT, "%s: its %s data is damaged before offset %" PRIu64,
                       stream->name, stream->codec->name, stream->consumed);
    return us_check_expansion(stream->name, stream->consumed, stream->produced, error);
}

static bool decompress(struct us_sequential *stream, ZSTD_outBuffer *output, struct us_error *error)
{
    ZSTD_inBuffer *input = &stream->input;
    while (!stream->pending.status) {
        if (stream->inside_member || input->pos < input->size) {
            size_t before = input->pos;
            enum step step = stream->codec->step(stream, output);
            stream->inside_member = step == STEP_MORE;
            stream->consumed += input->pos - before;
            stream->produced += output->pos;
            check_step(stream, step, &stream->pending);
        }
        if (output->pos)
            return true;
        if (input->pos < input->size || stream->pending.status)
            continue;
        if (stream->input_ended) {
            stream->cut = stream->inside_member;
            return true;
        }
        if (!fill_input(stream, error))
            return false;
    }
    *error = stream->pending;
    return false;
}

bool us_sequential_read(struct us_sequential *stream, uint8_t *buffer, size_t size, size_t *got,
                        struct us_error *error)
{
    if (stream->codec) {
        ZSTD_outBuffer output = {buffer, size, 0};
        bool ok = decompress(stream, &output, error);
        *got = output.pos;
        return ok;
    }
    size_t waiting = stream->input.size - stream->input.pos;
    if (!waiting)
        return read_some(stream, buffer, size, got, error);
    *got = waiting < size ? waiting : size;
    memcpy(buffer, stream->buffer + stream->input.pos, *got);
    stream->input.pos += *got;
    return true;
}

bool us_sequential_is_idle(const struct us_sequential *stream, int milliseconds)
{
    return !stream->input_ended && stream->input.pos == stream->input.size &&
           !readable(stream->fd, milliseconds);
}

bool us_sequential_was_cut(const struct us_sequential *stream)
{
    return stream->cut;
}
