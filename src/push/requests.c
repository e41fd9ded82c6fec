#include "push/requests.h"

#include "output/formats/otlp.h"
#include "push/pyroscope.h"

#include <libdeflate.h>

/* Pyroscope's limits. A Collector takes five times the bytes. */
enum { MOST_ROWS = 16000, DEFAULT_REQUEST_BYTES = 4 << 20, GZIP_LEVEL = 6 };

struct maker {
    const struct us_labelled *profile;
    const struct us_push_options *options;
    struct us_sink query, body;
    struct libdeflate_compressor *compressor;
    US_VEC(uint8_t) packed;
};

static bool encode(struct maker *maker, size_t first, size_t count)
{
    enum us_protocol protocol = maker->options->protocol;
    struct us_otlp_options otlp = {.version_1_9 = protocol == US_PROTOCOL_OTLP_1_9,
                                   .with_ids = true};
    maker->query.used = maker->body.used = 0;
    bool encoded = protocol == US_PROTOCOL_PYROSCOPE
                       ? us_put_pyroscope(maker->profile, first, count, &maker->query, &maker->body)
                       : us_put_otlp(maker->profile, first, count, otlp, &maker->body);
    us_put_char(&maker->query, '\0');
    return encoded && !maker->query.system_error && !maker->body.system_error;
}

/* Encodes as many of `*count` rows as fit, and at least one. */
static bool encode_what_fits(struct maker *maker, size_t first, size_t *count)
{
    uint64_t most = maker->options->request_bytes;
    most = most ? most : DEFAULT_REQUEST_BYTES;
    for (; encode(maker, first, *count); *count /= 2)
        if (maker->body.used <= most || *count == 1)
            return true;
    return false;
}

static bool pack(struct maker *maker)
{
    size_t room = libdeflate_gzip_compress_bound(maker->compressor, maker->body.used);
    if (!us_vec_reserve(&maker->packed, room))
        return false;
    maker->packed.count = libdeflate_gzip_compress(maker->compressor, maker->body.buffer,
                                                   maker->body.used, maker->packed.items, room);
    return true;
}

bool us_make_requests(const struct us_labelled *profile, const struct us_push_options *options,
                      void (*take)(void *context, const struct us_request *request), void *context)
{
    struct maker maker = {profile, options, .compressor = libdeflate_alloc_compressor(GZIP_LEVEL)};
    us_sink_open_memory(&maker.query);
    us_sink_open_memory(&maker.body);
    bool ok = maker.compressor != NULL;
    for (size_t first = 0, most = MOST_ROWS, count; ok && first < profile->rows.count;
         first += count) {
        size_t tried = profile->rows.count - first < most ? profile->rows.count - first : most;
        if (options->protocol == US_PROTOCOL_PYROSCOPE)
            tried = us_labelled_run(profile, first, tried, true);
        count = tried;
        ok = encode_what_fits(&maker, first, &count) && pack(&maker);
        /* What fitted is the best guess of what will. */
        most = count < tried ? count : 2 * most < MOST_ROWS ? 2 * most : MOST_ROWS;
        struct us_request request = {
            maker.query.buffer, {maker.packed.items, maker.packed.count}, 0};
        for (size_t i = first; i < first + count; i++)
            request.samples += profile->rows.items[i].cost.samples;
        if (ok)
            take(context, &request);
    }
    libdeflate_free_compressor(maker.compressor);
    us_sink_discard(&maker.query);
    us_sink_discard(&maker.body);
    us_vec_free(&maker.packed);
    return ok;
}
