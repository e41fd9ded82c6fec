#include "perfdata/read/scan.h"

#include "source/format.h"

#include <zstd_errors.h>

enum {
    BATCH_SIZE = 256 << 10,
    PREFETCH_RECORDS = 3,
    PREFETCH_BYTES = 2048,
    AUXTRACE_SIZE = 48,
    TRACING_DATA_SIZE = 16,
};

struct frame {
    uint32_t type;
    size_t size;
};

static enum us_next refuse(struct us_scan *scan, const char *cause)
{
    scan->dispatch->damage = cause;
    return US_NEXT_FAILED;
}

static enum us_next fail_memory(struct us_error *error)
{
    us_fail_memory(error);
    return US_NEXT_FAILED;
}

static inline bool is_big_endian(const struct us_scan *scan)
{
    return scan->dispatch->metadata.recording->big_endian;
}

/* The header at the start of a window. While that is incomplete, the size is the header's own. */
static inline struct frame peek(const struct us_scan *scan, const struct us_window *window)
{
    struct us_cursor cursor = us_cursor_over(window->ahead, is_big_endian(scan));
    struct frame frame = {.type = us_read_u32(&cursor)};
    us_cursor_skip(&cursor, 2);
    frame.size = us_read_u16(&cursor);
    return cursor.failed ? (struct frame){0, US_RECORD_HEADER_SIZE} : frame;
}

static inline enum us_next take(struct us_scan *scan, struct us_window *window, size_t size,
                                struct us_error *error)
{
    if (size < US_RECORD_HEADER_SIZE)
        return refuse(scan, "a record is smaller than its own header");
    /* Each header gives the place of the next, so without a guess every one is a cache miss. */
    size_t guess = size < PREFETCH_BYTES ? PREFETCH_BYTES : PREFETCH_RECORDS * size;
    if (guess < window->ahead.size)
        __builtin_prefetch(window->ahead.data + guess);
    struct us_record record;
    record.bytes = (struct us_bytes){window->ahead.data, size};
    record.offset = scan->record_offset;
    record.chunk = window->chunk;
    us_window_consume(window, size);
    return us_dispatch_record(scan->dispatch, &record, window->file, error) ? US_NEXT_ITEM
                                                                            : US_NEXT_FAILED;
}

static struct us_cursor take_body(struct us_scan *scan, size_t size)
{
    struct us_cursor body =
        us_cursor_over((struct us_bytes){scan->window.ahead.data, size}, is_big_endian(scan));
    us_cursor_skip(&body, US_RECORD_HEADER_SIZE);
    us_window_consume(&scan->window, size);
    return body;
}

/* `size` is less than the record's when the file ends inside it. */
static enum us_next start_inflating(struct us_scan *scan, uint32_t type, size_t size,
                                    struct us_error *error)
{
    struct us_cursor body = take_body(scan, size);
    uint64_t length = type == US_RECORD_COMPRESSED2 ? us_read_u64(&body) : us_cursor_left(&body);
    if (scan->partial && length > us_cursor_left(&body))
        length = us_cursor_left(&body);
    struct us_bytes payload = us_read_bytes(&body, length);
    if (!scan->partial && (body.failed || us_cursor_left(&body) > 8))
        return refuse(scan, "a compressed record does not fit its payload");
    if (!scan->zstd && !(scan->zstd = ZSTD_createDCtx()))
        return fail_memory(error);
    scan->dispatch->metadata.recording->compressed = true;
    scan->payload = (ZSTD_inBuffer){payload.data, payload.size, 0};
    scan->compressed_bytes += payload.size;
    scan->inflating = payload.size;
    return US_NEXT_ITEM;
}

static enum us_next inflate_more(struct us_scan *scan, size_t missing, struct us_error *error)
{
    struct us_window *window = &scan->inflated;
    uint8_t *at = us_window_make_room(window, missing);
    if (!at)
        return fail_memory(error);
    ZSTD_outBuffer output = {at, window->room, 0};
    size_t before = scan->payload.pos;
    size_t status = ZSTD_decompressStream(scan->zstd, &output, &scan->payload);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        return fail_memory(error);
    if (ZSTD_isError(status))
        return refuse(scan, "a compressed record cannot be decompressed");
    us_window_grow(window, output.pos);
    scan->inflating = output.pos || scan->payload.pos > before;
    return us_check_expansion(scan->name, scan->compressed_bytes, window->offset, error)
               ? US_NEXT_ITEM
               : US_NEXT_FAILED;
}

static inline bool is_compressed(uint32_t type)
{
    return type == US_RECORD_COMPRESSED || type == US_RECORD_COMPRESSED2;
}

static enum us_next step_inflated(struct us_scan *scan, struct us_error *error)
{
    struct frame frame = peek(scan, &scan->inflated);
    if (frame.size > scan->inflated.ahead.size)
        return inflate_more(scan, frame.size - scan->inflated.ahead.size, error);
    if (is_compressed(frame.type))
        return refuse(scan, "a compressed record holds another");
    return take(scan, &scan->inflated, frame.size, error);
}

static enum us_next skip_auxtrace(struct us_scan *scan, size_t size, struct us_error *error)
{
    struct us_cursor body = take_body(scan, size);
    bool whole;
    if (!us_window_skip(&scan->window, us_read_u64(&body), &whole, error))
        return US_NEXT_FAILED;
    scan->partial = !whole;
    return whole ? US_NEXT_ITEM : US_NEXT_DONE;
}

static enum us_next take_tracing_data(struct us_scan *scan, size_t size, struct us_error *error)
{
    struct us_metadata *metadata = &scan->dispatch->metadata;
    struct us_cursor body = take_body(scan, size);
    uint32_t length = us_read_u32(&body);
    if (!us_metadata_reserve(metadata, length, error) ||
        !us_window_fill(&scan->window, length, error))
        return US_NEXT_FAILED;
    scan->partial = scan->window.ahead.size < length;
    if (scan->partial)
        return US_NEXT_DONE;
    struct us_bytes payload = {scan->window.ahead.data, length};
    if (length)
        us_window_consume(&scan->window, length);
    return us_metadata_feature(metadata, US_FEATURE_TRACING_DATA, payload, error) ? US_NEXT_ITEM
                                                                                  : US_NEXT_FAILED;
}

/* The record at the start of the window is not all there. */
static enum us_next fetch(struct us_scan *scan, struct frame frame, struct us_error *error)
{
    struct us_window *window = &scan->window;
    if (!us_window_fill(window, frame.size, error))
        return US_NEXT_FAILED;
    if (window->ahead.size >= frame.size)
        return US_NEXT_ITEM;
    scan->partial = window->ahead.size;
    return is_compressed(frame.type) ? start_inflating(scan, frame.type, window->ahead.size, error)
                                     : US_NEXT_DONE;
}

static inline enum us_next step_plain(struct us_scan *scan, struct us_error *error)
{
    if (scan->partial)
        return US_NEXT_DONE;
    struct frame frame = peek(scan, &scan->window);
    scan->record_offset = scan->window.offset;
    if (frame.size > scan->window.ahead.size)
        return fetch(scan, frame, error);
    if (frame.type >= US_RECORD_ATTR && frame.size >= US_RECORD_HEADER_SIZE) {
        if (is_compressed(frame.type))
            return start_inflating(scan, frame.type, frame.size, error);
        /* These two are followed by a payload that their size leaves out. */
        if (frame.type == US_RECORD_AUXTRACE && frame.size == AUXTRACE_SIZE)
            return skip_auxtrace(scan, frame.size, error);
        if (frame.type == US_RECORD_TRACING_DATA && frame.size <= TRACING_DATA_SIZE)
            return take_tracing_data(scan, frame.size, error);
    }
    return take(scan, &scan->window, frame.size, error);
}

static inline bool must_wait(const struct us_scan *scan)
{
    return scan->window.stream && !scan->inflating &&
           peek(scan, &scan->window).size > scan->window.ahead.size;
}

enum us_next us_scan_some(struct us_scan *scan, struct us_error *error)
{
    uint64_t stop = scan->window.offset + scan->inflated.offset + BATCH_SIZE;
    enum us_next next;
    do
        next = scan->inflating ? step_inflated(scan, error) : step_plain(scan, error);
    while (next == US_NEXT_ITEM && scan->window.offset + scan->inflated.offset < stop &&
           !must_wait(scan));
    return next;
}

bool us_scan_is_idle(const struct us_scan *scan, int milliseconds)
{
    return must_wait(scan) && us_sequential_is_idle(scan->window.stream, milliseconds);
}

void us_scan_free(struct us_scan *scan)
{
    us_window_clear(&scan->window);
    us_window_clear(&scan->inflated);
    ZSTD_freeDCtx(scan->zstd);
    scan->zstd = NULL;
}
