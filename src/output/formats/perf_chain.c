#include "output/formats/perf_chain.h"

#include "source/format.h"

#define USER_MARKER ((uint64_t)PERF_CONTEXT_USER)

/* Room for this was reserved. */
static void put_entry(struct us_perf_chain *chain, uint64_t entry)
{
    chain->entries.items[chain->entries.count++] = entry;
}

/* perf looks entries up as they are, so a caller is stored minus one. */
static void put_frame(struct us_perf_chain *chain, const struct us_frame *frame)
{
    bool as_is = frame->exact || us_is_chain_marker(us_frame_site(frame));
    put_entry(chain, as_is ? frame->ip : us_frame_site(frame));
    chain->marks.items[chain->marks.count++] =
        (uint8_t)(frame->via | (as_is ? US_TRAILER_EXACT : 0) |
                  (frame->trampoline ? US_TRAILER_TRAMPOLINE : 0) |
                  (frame->callee_skipped ? US_TRAILER_CALLEE_SKIPPED : 0));
}

static uint64_t marker_of_mode(uint16_t misc)
{
    switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
    case PERF_RECORD_MISC_HYPERVISOR:
        return (uint64_t)PERF_CONTEXT_HV;
    case PERF_RECORD_MISC_GUEST_KERNEL:
        return (uint64_t)PERF_CONTEXT_GUEST_KERNEL;
    case PERF_RECORD_MISC_GUEST_USER:
        return (uint64_t)PERF_CONTEXT_GUEST_USER;
    default:
        return (uint64_t)PERF_CONTEXT_KERNEL;
    }
}

static bool opens_user_side(uint64_t entry)
{
    return entry == USER_MARKER || entry == US_CONTEXT_USER_DEFERRED;
}

/* Only the recorded markers tell a hypervisor's and a guest's frames from the kernel's. */
static void put_kernel_side(struct us_perf_chain *chain, const struct us_step *step)
{
    const struct us_sample *sample = step->sample;
    uint64_t marker = marker_of_mode(step->record->misc);
    uint32_t read = 0;
    for (uint32_t i = 0; i < sample->kernel_count; i++) {
        for (; read < sample->fields.chain.count; read++) {
            uint64_t entry = us_word(sample->fields.chain, read);
            if (opens_user_side(entry) || entry == sample->frames[i].ip ||
                entry == us_frame_site(&sample->frames[i])) {
                read += !opens_user_side(entry);
                break;
            }
            if (us_is_chain_marker(entry))
                marker = entry;
        }
        if (marker)
            put_entry(chain, marker);
        marker = 0;
        put_frame(chain, &sample->frames[i]);
    }
}

static enum us_end put_user_side(struct us_perf_chain *chain, const struct us_sample *sample,
                                 const struct us_arch *kernel)
{
    if (sample->frame_count > sample->kernel_count) {
        put_entry(chain, USER_MARKER);
        if (kernel && kernel->sampling.doubles_user_marker)
            put_entry(chain, USER_MARKER);
    }
    for (uint32_t i = sample->kernel_count; i < sample->frame_count; i++) {
        if (sample->frames[i].via == US_VIA_STITCHED) /* a guess is never stored */
            return US_END_STACK_TRUNCATED;
        if (us_is_chain_marker(sample->frames[i].ip))
            return US_END_UNMAPPED;
        put_frame(chain, &sample->frames[i]);
    }
    return sample->end;
}

bool us_perf_chain_finish(struct us_perf_chain *chain, const struct us_step *step,
                          const struct us_arch *kernel, struct us_sample_edit *edit)
{
    const struct us_sample *sample = step->sample;
    size_t most_entries = (size_t)sample->frame_count + sample->kernel_count + 2;
    chain->entries.count = chain->marks.count = 0;
    if (!us_vec_reserve(&chain->entries, most_entries) ||
        !us_vec_reserve(&chain->marks, most_entries))
        return false;
    put_kernel_side(chain, step);
    enum us_end end = put_user_side(chain, sample, kernel);
    *edit = (struct us_sample_edit){
        .chain = chain->entries.items,
        .chain_count = chain->entries.count,
        .trailer = {.present = true,
                    .end = end,
                    .caller_missing = sample->caller_missing,
                    .marks_skips = sample->caller_missing,
                    .task_word_size = sample->arch ? sample->arch->word_size : 0,
                    .dump_needed = sample->dump_needed,
                    .frames = {chain->marks.items, chain->marks.count},
                    .runtime = sample->fields.trailer.runtime},
    };
    return true;
}

bool us_perf_chain_defer(struct us_perf_chain *chain, const struct us_sample_fields *fields,
                         struct us_sample_edit *edit)
{
    chain->entries.count = 0;
    if (!us_vec_reserve(&chain->entries, fields->chain.count))
        return false;
    for (uint32_t i = 0; i < fields->chain.count && !opens_user_side(us_word(fields->chain, i));
         i++)
        put_entry(chain, us_word(fields->chain, i));
    *edit = (struct us_sample_edit){.chain = chain->entries.items,
                                    .chain_count = chain->entries.count,
                                    .keep_user_regs = true,
                                    .keep_stack = true};
    return true;
}

void us_perf_chain_free(struct us_perf_chain *chain)
{
    us_vec_free(&chain->entries);
    us_vec_free(&chain->marks);
}
