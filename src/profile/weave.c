#include "profile/weave.h"

#include "runtime/machinery.h"

enum { VERDICTS = 2048 };

struct us_machinery_verdict {
    uint64_t key; /* never zero */
    bool is_machinery;
};

static bool is_machinery(struct us_weaver *weaver, enum us_language language,
                         const struct us_frame *frame, bool is_innermost)
{
    const struct us_mapping *mapping = us_frame_mapping(frame);
    if (!mapping || mapping->generated || !mapping->has_names)
        return !mapping || mapping->generated || us_is_machinery(language, NULL, is_innermost);
    uint64_t hash =
        us_hash_pair(us_frame_site(frame), mapping->serial << 8 | language << 1 | is_innermost);
    struct us_machinery_verdict *verdict = &weaver->verdicts[hash % VERDICTS];
    if (verdict->key != (hash | 1)) {
        struct us_symbol symbol;
        struct us_code_address code = {us_frame_site(frame) - mapping->region.bias, 0};
        const char *name = us_object_symbol(mapping->object, code, &symbol) ? symbol.name : NULL;
        *verdict =
            (struct us_machinery_verdict){hash | 1, us_is_machinery(language, name, is_innermost)};
    }
    return verdict->is_machinery;
}

bool us_weave(struct us_weaver *weaver, struct us_locations *locations, unsigned worker,
              const struct us_sample *sample, const struct us_stored_frames *interpreted)
{
    if ((!weaver->verdicts && !(weaver->verdicts = calloc(VERDICTS, sizeof *weaver->verdicts))) ||
        !us_vec_reserve(&weaver->frames, 3 * (size_t)sample->frame_count + interpreted->count))
        return false;
    bool folds = !us_locations_naming(locations)->interpreter_frames;
    struct us_woven_frame *out = weaver->frames.items;
    bool shows_callee = false;
    for (uint32_t i = 0, next = 0; i < sample->frame_count; i++) {
        const struct us_frame *frame = &sample->frames[i];
        uint32_t user = i - sample->kernel_count, first = next;
        /* What is skipped above machinery is machinery. */
        struct us_frame skipped[2];
        size_t count = shows_callee && frame->callee_skipped
                           ? us_gap_frames(&weaver->gaps, frame, skipped)
                           : 0;
        for (size_t j = 0; j < count; j++) {
            *out = (struct us_woven_frame){.via = skipped[j].via};
            if (!us_locate(locations, worker, &skipped[j], 1, 0, &out++->location))
                return false;
        }
        shows_callee = false;
        for (; next < interpreted->count; next++, out++) {
            struct us_stored_frame stored = us_stored_frame(interpreted, next);
            if (stored.host != user)
                break;
            *out = (struct us_woven_frame){.via = US_VIA_RUNTIME};
            if (!us_locate_interpreted(locations, worker, interpreted->language, stored,
                                       &out->location))
                return false;
        }
        /* The outermost frame stays, so that all the stacks of a thread have one root. */
        bool may_fold = i >= sample->kernel_count && i + 1 < sample->frame_count &&
                        us_stored_is_own(interpreted, user);
        if (folds && (next > first ||
                      (may_fold && is_machinery(weaver, interpreted->language, frame, !next))))
            continue;
        shows_callee = true;
        *out = (struct us_woven_frame){.via = frame->via, .kernel = frame->kernel};
        if (!us_locate(locations, worker, frame, 1, sample->fields.time, &out++->location))
            return false;
    }
    weaver->frames.count = (size_t)(out - weaver->frames.items);
    return true;
}

void us_weaver_free(struct us_weaver *weaver)
{
    us_vec_free(&weaver->frames);
    free(weaver->verdicts);
    us_gaps_free(&weaver->gaps);
}
