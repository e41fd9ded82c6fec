#include "pipeline/stitch.h"

/* Two callers can leave a function at the same PC and SP, so one sighting proves little. */
enum { SIGHTINGS_NEEDED = 8 };

#define ROOT (US_NONE - 1)

/* A frame at one place in one thread's stack, and what has been seen to call it. */
struct us_stitch_link {
    struct us_frame frame;
    uint32_t caller; /* a link, ROOT, or US_NONE while unseen */
    uint32_t sightings;
    bool ambiguous;
};

static uint32_t link_of(struct us_stitcher *stitcher, uint32_t life, const struct us_sample *sample,
                        const struct us_frame *frame)
{
    uint64_t place = us_hash_pair(sample->stack_pointer + frame->stack_offset, life);
    uint32_t *number = us_map_at(&stitcher->numbers, place, frame->ip);
    if (!number)
        return US_NONE;
    if (*number == US_NONE &&
        us_vec_push(&stitcher->links, (struct us_stitch_link){.frame = *frame, .caller = US_NONE}))
        *number = (uint32_t)(stitcher->links.count - 1);
    return *number;
}

static void sight(struct us_stitch_link *link, uint32_t caller)
{
    link->ambiguous |= link->caller != US_NONE && link->caller != caller;
    link->caller = caller;
    link->sightings += link->sightings < UINT32_MAX;
}

static bool complete(struct us_stitcher *stitcher, uint32_t anchor, struct us_sample *sample)
{
    if (!us_vec_reserve(&stitcher->frames, sample->frame_count + (size_t)US_MAX_FRAMES))
        return false;
    size_t count = sample->frame_count;
    for (const struct us_stitch_link *link = &stitcher->links.items[anchor];
         link->caller != ROOT;) {
        if (link->ambiguous || link->sightings < SIGHTINGS_NEEDED ||
            count - sample->kernel_count >= US_MAX_FRAMES)
            return true;
        link = &stitcher->links.items[link->caller];
        stitcher->frames.items[count] = link->frame;
        stitcher->frames.items[count++].via = US_VIA_STITCHED;
    }
    if (count == sample->frame_count)
        return true;
    sample->frames = memcpy(stitcher->frames.items, sample->frames,
                            sample->frame_count * sizeof *sample->frames);
    sample->frame_count = (uint32_t)count;
    sample->end = US_END_ROOT;
    return true;
}

bool us_stitch(struct us_stitcher *stitcher, uint32_t life, struct us_sample *sample)
{
    if (!sample->stack_pointer)
        return true;
    uint32_t outermost = US_NONE;
    uint32_t caller = sample->end == US_END_ROOT ? ROOT : US_NONE;
    /* The innermost frame is left out: exact PCs seldom recur, and would fill the memory. */
    for (uint32_t i = sample->frame_count; i-- > sample->kernel_count + 1;) {
        if (sample->frames[i].via == US_VIA_CHAIN)
            return true;
        uint32_t link = link_of(stitcher, life, sample, &sample->frames[i]);
        if (link == US_NONE)
            return false;
        if (caller != US_NONE)
            sight(&stitcher->links.items[link], caller);
        else
            outermost = link;
        caller = link;
    }
    return sample->end != US_END_STACK_TRUNCATED || outermost == US_NONE ||
           complete(stitcher, outermost, sample);
}

void us_stitcher_free(struct us_stitcher *stitcher)
{
    us_map_free(&stitcher->numbers);
    us_vec_free(&stitcher->links);
    us_vec_free(&stitcher->frames);
}
