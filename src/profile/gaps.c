#include "profile/gaps.h"

enum { MOST_PATHS = 1 << 16 };

void us_gaps_free(struct us_gaps *gaps)
{
    us_call_notes_free(&gaps->notes);
    us_map_free(&gaps->numbers);
    us_vec_free(&gaps->paths);
    us_vec_free(&gaps->frames);
}

static struct us_object *binary_of(const struct us_frame *frame)
{
    const struct us_mapping *mapping = us_frame_mapping(frame);
    return mapping && mapping->region.kind == US_REGION_MODULE && mapping->has_names
               ? mapping->object
               : NULL;
}

static struct us_call_path find_path(struct us_gaps *gaps, struct us_object *object,
                                     uint64_t return_address, const struct us_routine *callee)
{
    if (gaps->paths.count == MOST_PATHS) {
        us_map_free(&gaps->numbers);
        gaps->paths.count = 0;
    }
    uint32_t *number = us_map_at(&gaps->numbers, us_hash_pair((uintptr_t)object, return_address),
                                 us_hash_pair((uintptr_t)callee->object, callee->start));
    if (number && *number != US_NONE)
        return gaps->paths.items[*number];
    struct us_call_path path = us_trace_call(&gaps->notes, object, return_address, callee);
    if (number && us_vec_push(&gaps->paths, path))
        *number = (uint32_t)gaps->paths.count - 1;
    return path;
}

struct us_filling us_gap_beneath(struct us_gaps *gaps, const struct us_frame *outer)
{
    const struct us_frame *inner = outer - 1;
    const struct us_filling unnamed = {.is_missing = true};
    struct us_object *object = binary_of(outer);
    /* Above a signal's frame, a link register may be what some earlier call left there. */
    if (!object || outer->exact || outer->trampoline ||
        (inner->trampoline && outer->region->module->arch->lr != US_REG_NONE))
        return unnamed;
    struct us_routine callee = {0};
    if (binary_of(inner))
        callee = us_routine_at(binary_of(inner), us_frame_site(inner) - inner->region->bias);
    struct us_call_path path = find_path(gaps, object, outer->ip - outer->region->bias, &callee);
    if (path.is_direct)
        return (struct us_filling){0};
    if (!path.first.object)
        return unnamed;

    /* A signal comes at no call. Generated code may have any number of frames in the gap. */
    uint64_t return_address = inner->trampoline ? 0 : path.return_address;
    const struct us_region *region = path.first.object == object ? outer->region : inner->region;
    return (struct us_filling){
        .is_inferred = true,
        .is_missing = (!path.is_complete || us_frame_is_generated(inner)) && !inner->trampoline,
        .inferred = {.ip = region->bias + (return_address ? return_address : path.first.start),
                     .region = region,
                     .via = US_VIA_INFERRED,
                     .exact = !return_address,
                     .stands_in = !return_address}};
}

size_t us_gap_frames(struct us_gaps *gaps, const struct us_frame *outer, struct us_frame frames[2])
{
    struct us_filling gap = us_gap_beneath(gaps, outer);
    size_t count = 0;
    if (gap.is_missing)
        frames[count++] = (struct us_frame){.via = US_VIA_CHAIN, .exact = true, .stands_in = true};
    if (gap.is_inferred)
        frames[count++] = gap.inferred;
    return count;
}

bool us_fill_gaps(struct us_gaps *gaps, struct us_sample *sample)
{
    if (!us_vec_reserve(&gaps->frames, 3 * (size_t)sample->frame_count))
        return false;
    struct us_frame *next = gaps->frames.items;
    for (uint32_t i = 0; i < sample->frame_count; i++) {
        const struct us_frame *frame = &sample->frames[i];
        if (i && frame->callee_skipped)
            next += us_gap_frames(gaps, frame, next);
        *next++ = *frame;
    }
    sample->frames = gaps->frames.items;
    sample->frame_count = (uint32_t)(next - gaps->frames.items);
    return true;
}
