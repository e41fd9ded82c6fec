#include "session/open.h"

#include "perfdata/read/reader.h"

#include <sys/stat.h>

static struct us_source *open_source(struct us_reader_options reading,
                                     const struct us_bundle *bundle, struct us_error *error)
{
    if (bundle) {
        reading.name = reading.path;
        reading.path = us_bundle_recording(bundle);
    }
    return us_reader_open(&reading, error);
}

static bool is_stream(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

bool us_survey(struct us_reader_options reading, const struct us_bundle *bundle,
               struct us_extent *extent, struct us_error *error)
{
    if (!bundle && is_stream(reading.path)) {
        extent->open_ended = true;
        return true;
    }
    reading.selection = (struct us_selection){.survey = true};
    reading.warnings = (struct us_warnings){0};
    struct us_source *source = open_source(reading, bundle, error);
    if (!source)
        return false;
    struct us_record record;
    enum us_next next;
    do
        next = source->next(source, &record, error);
    while (next == US_NEXT_ITEM);
    us_extent_widen(extent, source->recording);
    source->close(source);
    return next == US_NEXT_DONE;
}

static bool find_extent(struct us_reader_options *reading, const struct us_bundle *bundle,
                        struct us_error *error)
{
    struct us_selection *selection = &reading->selection;
    bool needed;
    return !selection->time || selection->extent.first ||
           (us_time_check(selection->time, &needed, error) &&
            (!needed || us_survey(*reading, bundle, &selection->extent, error)));
}

struct us_pipeline *us_pipeline_open(struct us_reader_options reading,
                                     const struct us_bundle *bundle,
                                     const struct us_pipeline_options *options,
                                     struct us_error *error)
{
    struct us_pipeline_options settings = *options;
    reading.warnings = options->store.warnings;
    reading.selection.split_groups |= options->filter.events != NULL;
    if (bundle)
        us_bundle_store_options(bundle, &settings.store);
    struct us_source *source =
        find_extent(&reading, bundle, error) ? open_source(reading, bundle, error) : NULL;
    if (source)
        return us_pipeline_create(source, &settings, error);
    if (options->cleanup)
        options->cleanup(options->cleanup_context);
    us_pipeline_destroy(options->joined);
    return NULL;
}
