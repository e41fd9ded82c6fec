#include "session/open.h"

#include "perfdata/read/reader.h"

struct us_pipeline *us_pipeline_open(const char *path, const struct us_bundle *bundle,
                                     bool map_file, const struct us_pipeline_options *options,
                                     struct us_error *error)
{
    struct us_pipeline_options settings = *options;
    struct us_reader_options reading = {
        .path = path, .map_file = map_file, .warnings = options->store.warnings};
    if (bundle) {
        reading.path = us_bundle_recording(bundle);
        reading.name = path;
        us_bundle_store_options(bundle, &settings.store);
    }
    struct us_source *source = us_reader_open(&reading, error);
    if (source)
        return us_pipeline_create(source, &settings, error);
    if (options->cleanup)
        options->cleanup(options->cleanup_context);
    return NULL;
}
