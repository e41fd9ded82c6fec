#include "output/export.h"

#include "output/flame/flame.h"
#include "output/formats/folded.h"
#include "output/formats/perf.h"
#include "output/formats/pprof.h"

struct view {
    struct us_tally_options needs;
    bool (*write)(const struct us_tally *tally, struct us_sink *sink, struct us_error *error);
};

static const struct view views[US_FORMAT_COUNT] = {
    [US_FORMAT_FOLDED] = {{.by_name = true}, us_write_folded},
    [US_FORMAT_PPROF] = {{.lines = true}, us_write_pprof},
    [US_FORMAT_FLAME_PAGE] = {{.lines = true, .timeline = true}, us_write_flame_page},
    [US_FORMAT_FLAME_SVG] = {{.by_name = true}, us_write_flame_svg},
};

static bool write_view(struct us_pipeline *pipeline, const struct us_export_options *options,
                       struct us_sink *sink, struct us_error *error)
{
    const struct view *view = &views[options->format];
    struct us_tally tally;
    bool written =
        us_tally_build(&tally, pipeline, view->needs, error) && view->write(&tally, sink, error);
    if (written && options->tallied)
        options->tallied(options->context, &tally);
    us_tally_free(&tally);
    return written;
}

bool us_export(struct us_pipeline *pipeline, const struct us_export_options *options,
               struct us_error *error)
{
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
