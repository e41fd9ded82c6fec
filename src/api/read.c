/* The functions of <unspool/unspool.h>. */
#include <unspool/unspool.h>

#include "base/strings.h"
#include "output/export.h"
#include "session/open.h"
#include "unwind/public.h"

enum { KNOWN_FLAGS = UNSPOOL_NO_INLINE | UNSPOOL_NO_DEMANGLE | UNSPOOL_STITCH | UNSPOOL_LINES };

_Static_assert((int)UNSPOOL_FORMAT_FLAME_SVG == (int)US_FORMAT_FLAME_SVG, "the formats must agree");

struct unspool_profile {
    struct us_pipeline *profile;
    struct us_locations *locations;
    struct us_strings settings;
    bool lines, started;
    const struct us_sample *current;
    struct unspool_sample sample;
    struct unspool_sample_frame frame;
    struct unspool_name name;
};

const char *unspool_version(void)
{
    return UNSPOOL_VERSION_TEXT;
}

static void close_bundle(void *bundle)
{
    us_bundle_close(bundle);
}

static bool copy_settings(struct unspool_profile *handle, struct unspool_open_options *given,
                          const char **path)
{
    const char **texts[] = {
        path,        &given->symfs, &given->buildid_dir, &given->kallsyms, &given->vmlinux,
        &given->pid, &given->tid,   &given->comms,       &given->time,     &given->event};
    for (size_t i = 0; i < US_COUNT_OF(texts); i++) {
        if (!*texts[i])
            continue;
        *texts[i] = us_strings_intern(&handle->settings, *texts[i]);
        if (!*texts[i])
            return false;
    }
    return true;
}

static bool open_profile(struct unspool_profile *handle, const char *path,
                         const struct unspool_open_options *options, struct us_error *error)
{
    struct unspool_open_options given;
    if (!us_read_options(&given, sizeof given, options, error))
        return false;
    if (!path || (given.flags & ~(uint32_t)KNOWN_FLAGS))
        return us_fail(error, US_ERROR_USAGE, path ? "an unknown flag is set" : "the path is null");
    if (!copy_settings(handle, &given, &path))
        return us_fail_memory(error);
    struct us_bundle *bundle;
    if (!us_bundle_open(path, &bundle, error))
        return false;
    struct us_pipeline_options settings = {
        .store = {.symfs = given.symfs,
                  .buildid_dir = given.buildid_dir,
                  .kallsyms = given.kallsyms,
                  .vmlinux = given.vmlinux,
                  .warnings = {given.warn, given.warn_context}},
        .filter = {.pids = given.pid,
                   .tids = given.tid,
                   .comms = given.comms,
                   .events = given.event},
        .jobs = given.jobs,
        .no_inline = given.flags & UNSPOOL_NO_INLINE,
        .no_demangle = given.flags & UNSPOOL_NO_DEMANGLE,
        .stitch = given.flags & UNSPOOL_STITCH,
        .cleanup = close_bundle,
        .cleanup_context = bundle,
    };
    handle->profile = us_pipeline_open(
        (struct us_reader_options){.path = path, .selection = {.time = given.time}}, bundle,
        &settings, error);
    if (!handle->profile)
        return false;
    handle->lines = given.flags & UNSPOOL_LINES;
    handle->locations = us_locations_create(
        (struct us_locations_options){.names = us_names_wanted(handle->profile, handle->lines)});
    return handle->locations || us_fail_memory(error);
}

struct unspool_profile *unspool_open(const char *path, const struct unspool_open_options *options,
                                     struct unspool_error *error)
{
    struct us_error failure;
    struct unspool_profile *handle = calloc(1, sizeof *handle);
    if (handle ? open_profile(handle, path, options, &failure) : us_fail_memory(&failure))
        return handle;
    unspool_close(handle);
    us_publish_error(&failure, error);
    return NULL;
}

void unspool_close(struct unspool_profile *profile)
{
    if (!profile)
        return;
    us_locations_destroy(profile->locations);
    us_pipeline_destroy(profile->profile);
    us_strings_free(&profile->settings);
    free(profile);
}

enum unspool_status unspool_next(struct unspool_profile *profile,
                                 const struct unspool_sample **sample, struct unspool_error *error)
{
    struct us_error failure;
    profile->started = true;
    *sample = NULL;
    enum us_next next = us_pipeline_next(profile->profile, &profile->current, &failure);
    if (next != US_NEXT_ITEM) {
        profile->current = NULL;
        return next == US_NEXT_DONE ? UNSPOOL_OK : us_publish_error(&failure, error);
    }
    const struct us_sample *current = profile->current;
    profile->sample = (struct unspool_sample){.time = current->fields.time,
                                              .period = current->fields.period,
                                              .pid = current->fields.pid,
                                              .tid = current->fields.tid,
                                              .cpu = current->fields.cpu,
                                              .end = (enum unspool_end)current->end,
                                              .event = current->event->name,
                                              .comm = current->comm,
                                              .arch = current->arch ? current->arch->name : NULL,
                                              .frame_count = current->frame_count};
    *sample = &profile->sample;
    return UNSPOOL_OK;
}

static const struct us_frame *current_frame(const struct unspool_profile *profile, size_t index)
{
    const struct us_sample *current = profile->current;
    return current && index < current->frame_count ? &current->frames[index] : NULL;
}

const struct unspool_sample_frame *unspool_frame_at(struct unspool_profile *profile, size_t index)
{
    const struct us_frame *frame = current_frame(profile, index);
    if (!frame)
        return NULL;
    profile->frame =
        (struct unspool_sample_frame){.ip = frame->ip,
                                      .dso = frame->region ? us_frame_mapping(frame)->name : NULL,
                                      .via = (enum unspool_via)frame->via,
                                      .exact = frame->exact,
                                      .kernel = frame->kernel};
    return &profile->frame;
}

enum unspool_status unspool_name_at(struct unspool_profile *profile, size_t index, size_t depth,
                                    const struct unspool_name **name, struct unspool_error *error)
{
    struct us_error failure;
    *name = NULL;
    const struct us_frame *frame = current_frame(profile, index);
    if (!frame) {
        us_fail(&failure, US_ERROR_USAGE, "the current sample has no frame %zu", index);
        return us_publish_error(&failure, error);
    }
    const struct us_location *location =
        us_locations_frame(profile->locations, frame, profile->current->fields.time);
    if (!location || us_store_out_of_memory(us_pipeline_store(profile->profile))) {
        us_fail_memory(&failure);
        return us_publish_error(&failure, error);
    }
    if (depth < location->line_count) {
        const struct us_line *line = &location->lines[depth];
        profile->name = (struct unspool_name){line->function, line->file, line->line,
                                              depth + 1 < location->line_count};
        *name = &profile->name;
    }
    return UNSPOOL_OK;
}

static bool export_profile(struct unspool_profile *profile, enum unspool_format format,
                           const char *path, struct us_error *error)
{
    if ((unsigned)format >= US_FORMAT_COUNT || !path)
        return us_fail(error, US_ERROR_USAGE, path ? "the format is unknown" : "the path is null");
    if (profile->started)
        return us_fail(error, US_ERROR_USAGE, "an export needs a profile that is freshly opened");
    profile->started = true;
    struct us_export_options options = {
        .format = (enum us_format)format, .path = path, .jsonl = {.lines = profile->lines}};
    return us_export(profile->profile, &options, error);
}

enum unspool_status unspool_export(struct unspool_profile *profile, enum unspool_format format,
                                   const char *path, struct unspool_error *error)
{
    struct us_error failure;
    return export_profile(profile, format, path, &failure) ? UNSPOOL_OK
                                                           : us_publish_error(&failure, error);
}
