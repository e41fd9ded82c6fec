#include "output/export.h"

#include "output/formats/firefox.h"
#include "output/formats/folded.h"
#include "output/formats/gzip.h"
#include "output/formats/otlp.h"
#include "output/formats/perf.h"
#include "output/formats/perfetto.h"
#include "output/formats/pprof.h"
#include "profile/sum.h"

struct view {
    struct us_tally_options needs;
    /* It has one of these. */
    bool (*write)(const struct us_tally *tally, struct us_sink *sink, struct us_error *error);
    bool (*draw)(const struct us_tally *tally, struct us_flame_options options,
                 struct us_sink *sink, struct us_error *error);
};

static const struct view views[US_FORMAT_COUNT] = {
    [US_FORMAT_FOLDED] = {{.by_name = true}, .write = us_write_folded},
    [US_FORMAT_PPROF] = {{.lines = true}, .write = us_write_pprof},
    [US_FORMAT_FLAME_PAGE] = {{.lines = true, .timeline = true}, .draw = us_write_flame_page},
    [US_FORMAT_FLAME_SVG] = {{.by_name = true}, .draw = us_write_flame_svg},
    [US_FORMAT_FIREFOX] = {{.lines = true, .timeline = true, .by_name = true},
                           .write = us_write_firefox},
    [US_FORMAT_PERFETTO] = {{.lines = true, .timeline = true, .by_name = true},
                            .write = us_write_perfetto},
    [US_FORMAT_OTLP] = {{.lines = true, .by_name = true}, .write = us_write_otlp},
    [US_FORMAT_OTLP_1_9] = {{.lines = true, .by_name = true}, .write = us_write_otlp_1_9},
    [US_FORMAT_FOLDED_COUNTS] = {{.by_name = true}, .write = us_write_folded_counts},
};

static bool compresses(const struct us_export_options *options)
{
    const char *ending = strrchr(options->path, '.');
    return (options->format == US_FORMAT_FIREFOX || options->format == US_FORMAT_PERFETTO) &&
           ending && strcmp(ending, ".gz") == 0;
}

static bool write_compressed(const struct view *view, const struct us_tally *tally,
                             struct us_sink *sink, struct us_error *error)
{
    struct us_sink plain;
    us_sink_open_memory(&plain);
    bool written =
        view->write(tally, &plain, error) && (us_put_gzip(sink, &plain) || us_fail_memory(error));
    us_sink_discard(&plain);
    return written;
}

static bool write_tally(const struct us_tally *tally, const struct us_export_options *options,
                        struct us_sink *sink, struct us_error *error)
{
    const struct view *view = &views[options->format];
    if (view->draw)
        return view->draw(tally, options->flame, sink, error);
    return compresses(options) ? write_compressed(view, tally, sink, error)
                               : view->write(tally, sink, error);
}

static bool write_view(struct us_pipeline *pipeline, const struct us_export_options *options,
                       struct us_sink *sink, struct us_error *error)
{
    struct us_tally_options needs = views[options->format].needs;
    needs.lines |= options->flame.own != NULL;
    bool is_page = options->format == US_FORMAT_FLAME_PAGE;
    struct us_audit audit = {0};
    struct us_export_options audited = *options;
    audited.flame.audit = &audit;
    struct us_tally tally = {0};
    if (is_page)
        us_pipeline_keep_wakers(pipeline);
    bool written = (!is_page || us_audit_begin(&audit, pipeline, error)) &&
                   us_tally_sum(&tally, pipeline, needs, error) &&
                   (!is_page || us_audit_finish(&audit, error)) &&
                   write_tally(&tally, &audited, sink, error);
    if (written && options->tallied)
        options->tallied(options->context, &tally);
    us_tally_free(&tally);
    us_audit_free(&audit);
    return written;
}

bool us_export(struct us_pipeline *pipeline, const struct us_export_options *options,
               struct us_error *error)
{
    const struct us_pipeline *joined = us_pipeline_options(pipeline)->joined;
    if (options->format == US_FORMAT_PERF && joined)
        return us_fail(error, US_ERROR_USAGE,
                       "%s and %s have different recorders, and perf.data holds the work of one; "
                       "export each alone, or both in another format",
                       us_pipeline_recording(pipeline)->name, us_pipeline_recording(joined)->name);
    if (options->format == US_FORMAT_PERF)
        return us_write_perf(pipeline, options->path, error);
    struct us_sink sink;
    if (!us_sink_open(&sink, options->path, error))
        return false;
    bool written = options->format == US_FORMAT_JSONL
                       ? us_write_jsonl(pipeline, options->jsonl, &sink, error)
                       : write_view(pipeline, options, &sink, error);
    return us_sink_finish(&sink, written, error);
}
