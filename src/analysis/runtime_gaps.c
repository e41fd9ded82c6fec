#include "analysis/runtime_gaps.h"

static bool is_generated(const struct us_frame *frame)
{
    return frame->region && frame->region->kind == US_REGION_ANONYMOUS;
}

static bool is_in_function(const struct us_frame *frame, uint64_t time, const char *name)
{
    const struct us_mapping *mapping = us_frame_mapping(frame);
    if (!mapping || !mapping->has_names)
        return false;
    struct us_code_address code = {us_frame_site(frame) - mapping->region.bias, 0};
    if (mapping->generated)
        code.version = us_object_version(mapping->object, code.address, time);
    struct us_symbol symbol;
    return us_object_symbol(mapping->object, code, &symbol) &&
           (!name || !strcmp(symbol.name, name));
}

static enum us_language find_language(struct us_runtime_gaps *gaps, const struct us_sample *sample)
{
    enum us_language language = US_LANGUAGE_NONE;
    const struct us_mapping *last = NULL;
    for (uint32_t i = sample->kernel_count; !language && i < sample->frame_count; i++) {
        const struct us_mapping *mapping = us_frame_mapping(&sample->frames[i]);
        if (!mapping || mapping == last)
            continue;
        struct us_seen_binary *seen =
            &gaps->seen[us_hash_pair((uintptr_t)mapping->name, 0) % US_SEEN_BINARIES];
        if (seen->name != mapping->name)
            *seen = (struct us_seen_binary){mapping->name, us_language_of_binary(mapping->name)};
        language = seen->language;
        last = mapping;
    }
    return language;
}

/* A runtime may have been told to write the names of its code into a map. */
static bool runs_unnamed_code(const struct us_sample *sample, enum us_language language)
{
    bool interprets = false;
    for (uint32_t i = sample->kernel_count; i < sample->frame_count; i++) {
        const struct us_frame *frame = &sample->frames[i];
        if (language != US_LANGUAGE_PYTHON) {
            if (is_generated(frame) && !is_in_function(frame, sample->fields.time, NULL))
                return true;
        } else if (is_generated(frame)) {
            return false;
        } else if (!interprets) {
            interprets = is_in_function(frame, 0, "_PyEval_EvalFrameDefault");
        }
    }
    return interprets;
}

void us_runtime_gaps_count(struct us_runtime_gaps *gaps, const struct us_sample *sample)
{
    struct us_stored_frames frames;
    if (!us_sample_interpreted(sample, &frames)) {
        bool was_read = sample->fields.trailer.present && sample->event->attr.stack_size;
        frames = (struct us_stored_frames){
            was_read ? US_LANGUAGE_NONE : find_language(gaps, sample), .gap = US_GAP_NOT_READ};
    }
    bool never_read = frames.gap == US_GAP_NOT_READ || frames.gap == US_GAP_UNSUPPORTED;
    if (frames.language && (!never_read || runs_unnamed_code(sample, frames.language)))
        gaps->samples[frames.language][frames.gap]++;
}
