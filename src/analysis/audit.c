#include "analysis/audit.h"

#include "analysis/frame_pointers.h"
#include "analysis/lost_binaries.h"
#include "profile/gaps.h"
#include "source/format.h"

enum { STACKS_EXAMINED = 15 }; /* of each problem, for frame pointers */
enum { DEPTH_STEP = 1024 };    /* stack pointers are counted in steps of this many bytes */

/* The truncated samples of one thread whose stacks begin at about one address. */
struct cut {
    uint32_t thread;
    uint64_t stack_pointer;
    uint64_t needed, samples;
};

struct us_auditor {
    struct us_audit *audit;
    struct us_pipeline *pipeline;
    struct us_map problems, threads, cut_numbers;
    US_VEC(uint64_t) stack_tops; /* for each thread: the last address that a whole stack needed */
    US_VEC(struct cut) cuts;
    struct us_lost_binaries lost; /* of the stacks that were finished while recording */
    struct us_gaps gaps;
};

static bool blames_binary(enum us_end end)
{
    return end == US_END_CHAIN_END || end == US_END_NO_BINARY || end == US_END_WRONG_BINARY ||
           end >= US_END_UNKNOWN_REGISTER;
}

static bool count_problem(struct us_auditor *auditor, const struct us_sample *sample)
{
    struct us_audit *audit = auditor->audit;
    struct us_problem problem = {
        .end = sample->end, .arch = sample->arch, .order = audit->problems.count};
    const struct us_frame *last = NULL; /* that is mapped */
    for (uint32_t i = sample->frame_count; !last && i-- > sample->kernel_count;)
        if (sample->frames[i].region && !us_frame_is_past_break(&sample->frames[i]))
            last = &sample->frames[i];
    problem.binary = last && blames_binary(sample->end) ? us_frame_mapping(last) : NULL;
    const struct us_mapping *binary = problem.binary;
    uint32_t *number = us_map_at(&auditor->problems, sample->end,
                                 binary ? us_hash_bytes(binary->name, strlen(binary->name)) : 0);
    if (number && *number == US_NONE && us_vec_push(&audit->problems, problem))
        *number = (uint32_t)problem.order;
    if (!number || *number == US_NONE)
        return false;
    struct us_problem *known = &audit->problems.items[*number];
    if (known->samples++ < STACKS_EXAMINED && last)
        known->frame_pointers += us_keeps_frame_pointers(last) ? 1 : -1;
    return true;
}

static uint32_t thread_of(struct us_auditor *auditor, const struct us_sample *sample)
{
    uint32_t *number = us_map_at(&auditor->threads, sample->fields.tid, (uintptr_t)sample->comm);
    if (number && *number == US_NONE && us_vec_push(&auditor->stack_tops, 0))
        *number = (uint32_t)auditor->stack_tops.count - 1;
    return number ? *number : US_NONE;
}

static bool was_cut_early(const struct us_sample *sample)
{
    if (sample->fields.stack_room && !sample->fields.trailer.present)
        return sample->fields.stack.size < sample->fields.stack_room;
    /* The dump is gone. The kernel shortens the largest ones to fit the rest of the record. */
    const uint32_t rest_of_record = 2048;
    return sample->dump_needed &&
           sample->dump_needed + (uint64_t)rest_of_record < sample->event->attr.stack_size;
}

static bool measure_stack(struct us_auditor *auditor, const struct us_sample *sample)
{
    uint32_t thread = thread_of(auditor, sample);
    if (thread == US_NONE)
        return false;
    if (sample->end == US_END_ROOT) {
        if (sample->stack_pointer)
            auditor->stack_tops.items[thread] =
                sample->stack_pointer + sample->frames[sample->frame_count - 1].stack_offset;
        return true;
    }
    struct us_truncation *truncation = &auditor->audit->truncation;
    if (sample->event->attr.stack_size > truncation->dump_size)
        truncation->dump_size = sample->event->attr.stack_size;
    if (was_cut_early(sample)) {
        truncation->cut_early++;
        return true;
    }
    struct cut cut = {thread, sample->stack_pointer / DEPTH_STEP * DEPTH_STEP, 0, 0};
    uint32_t *number = us_map_at(&auditor->cut_numbers, thread, cut.stack_pointer);
    if (number && *number == US_NONE && us_vec_push(&auditor->cuts, cut))
        *number = (uint32_t)auditor->cuts.count - 1;
    if (!number || *number == US_NONE)
        return false;
    struct cut *known = &auditor->cuts.items[*number];
    known->samples++;
    if (sample->dump_needed > known->needed)
        known->needed = sample->dump_needed;
    return true;
}

static void count_gaps(struct us_auditor *auditor, const struct us_sample *sample)
{
    bool is_inferred = false, is_missing = false, is_generated = false;
    for (uint32_t i = 1; i < sample->frame_count; i++) {
        const struct us_frame *outer = &sample->frames[i];
        if (!outer->callee_skipped)
            continue;
        struct us_filling gap = us_gap_beneath(&auditor->gaps, outer);
        is_inferred |= gap.is_inferred;
        is_missing |= gap.is_missing;
        is_generated |= us_frame_is_generated(outer - 1);
    }
    auditor->audit->inferred += is_inferred && !is_missing;
    auditor->audit->with_gaps += is_missing;
    auditor->audit->gaps_in_generated_code += is_generated;
}

static bool examine(void *context, const struct us_sample *sample)
{
    struct us_auditor *auditor = context;
    struct us_audit *audit = auditor->audit;
    audit->caller_missing += sample->caller_missing;
    if (sample->caller_missing && sample->end == US_END_ROOT)
        count_gaps(auditor, sample);
    else
        audit->broken_with_gaps += sample->caller_missing;
    us_runtime_gaps_count(&audit->runtime_gaps, sample);
    if (sample->event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))
        audit->records_stacks = true;
    if (sample->fields.trailer.present && sample->end != US_END_NO_BINARY &&
        sample->end != US_END_WRONG_BINARY && !us_lost_binaries_count(&auditor->lost, sample))
        return false;
    if ((sample->end == US_END_ROOT || sample->end == US_END_STACK_TRUNCATED) &&
        !measure_stack(auditor, sample))
        return false;
    return sample->end == US_END_ROOT || sample->end == US_END_KERNEL_THREAD ||
           count_problem(auditor, sample);
}

static bool add_lost_binaries(const struct us_auditor *auditor)
{
    struct us_audit *audit = auditor->audit;
    for (size_t i = 0; i < auditor->lost.all.count; i++) {
        const struct us_lost_binary *lost = &auditor->lost.all.items[i];
        struct us_problem problem = {lost->cause, lost->mapping, .samples = lost->samples,
                                     .order = audit->problems.count, .names_only = true};
        if (!us_vec_push(&audit->problems, problem))
            return false;
    }
    return true;
}

static int by_need(const void *left, const void *right)
{
    uint64_t first = ((const struct cut *)left)->needed;
    uint64_t second = ((const struct cut *)right)->needed;
    return (first > second) - (first < second);
}

static void find_enough(struct us_auditor *auditor)
{
    /* A top further off than the usual size of a stack belongs to another one. */
    const uint64_t largest_stack = 8 << 20;
    uint64_t total = 0;
    uint64_t measured = 0;
    for (size_t i = 0; i < auditor->cuts.count; i++) {
        struct cut *cut = &auditor->cuts.items[i];
        uint64_t depth = auditor->stack_tops.items[cut->thread] - cut->stack_pointer;
        total += cut->samples;
        if (cut->stack_pointer && depth < largest_stack && depth >= cut->needed) {
            cut->needed = depth;
            measured += cut->samples;
            auditor->audit->truncation.within_largest += depth < US_LARGEST_DUMP ? cut->samples : 0;
        }
    }
    if (!total)
        return;
    qsort(auditor->cuts.items, auditor->cuts.count, sizeof *auditor->cuts.items, by_need);
    struct us_truncation *truncation = &auditor->audit->truncation;
    uint64_t wanted = total - total / 100;
    truncation->enough_is_known = measured >= wanted;
    for (uint64_t i = 0, covered = 0; covered < wanted; covered += auditor->cuts.items[i++].samples)
        truncation->enough = (auditor->cuts.items[i].needed / DEPTH_STEP + 1) * DEPTH_STEP;
}

static int largest_first(const void *left_pointer, const void *right_pointer)
{
    const struct us_problem *left = left_pointer;
    const struct us_problem *right = right_pointer;
    if (left->samples != right->samples)
        return left->samples > right->samples ? -1 : 1;
    return (left->order > right->order) - (left->order < right->order);
}

static void add_totals(struct us_audit *audit, const struct us_pipeline *pipeline)
{
    const struct us_totals *totals = us_pipeline_totals(pipeline);
    const struct us_recording *recording = us_pipeline_recording(pipeline);
    audit->totals.samples += totals->samples;
    audit->totals.broken += totals->broken;
    for (size_t end = 0; end < US_END_COUNT; end++)
        audit->totals.ends[end] += totals->ends[end];
    audit->lost += recording->lost;
    audit->throttled_time += recording->throttled_time;
    audit->cut_short |= !recording->complete;
    audit->by_collector &=
        recording->recorder_version && strstr(recording->recorder_version, US_BPF_REMARK);
}

bool us_audit_begin(struct us_audit *audit, struct us_pipeline *pipeline, struct us_error *error)
{
    struct us_auditor *auditor = calloc(1, sizeof *auditor);
    *audit = (struct us_audit){.by_collector = true, .auditor = auditor};
    if (!auditor)
        return us_fail_memory(error);
    auditor->audit = audit;
    auditor->pipeline = pipeline;
    for (; pipeline; pipeline = us_pipeline_options(pipeline)->joined)
        us_pipeline_watch(pipeline, (struct us_sample_watcher){examine, auditor});
    return true;
}

bool us_audit_finish(struct us_audit *audit, struct us_error *error)
{
    if (!add_lost_binaries(audit->auditor))
        return us_fail_memory(error);
    for (struct us_pipeline *at = audit->auditor->pipeline; at;
         at = us_pipeline_options(at)->joined)
        add_totals(audit, at);
    find_enough(audit->auditor);
    if (audit->problems.count)
        qsort(audit->problems.items, audit->problems.count, sizeof *audit->problems.items,
              largest_first);
    return true;
}

bool us_audit_run(struct us_audit *audit, struct us_pipeline *pipeline, struct us_error *error)
{
    if (!us_audit_begin(audit, pipeline, error))
        return false;
    const struct us_sample *sample;
    while (pipeline) {
        enum us_next next = us_pipeline_next(pipeline, &sample, error);
        if (next == US_NEXT_FAILED)
            return false;
        if (next == US_NEXT_DONE)
            pipeline = us_pipeline_options(pipeline)->joined;
        else if (!us_nameless_count(&audit->nameless, sample))
            return us_fail_memory(error);
    }
    us_nameless_sort(&audit->nameless);
    return us_audit_finish(audit, error);
}

void us_audit_free(struct us_audit *audit)
{
    struct us_auditor *auditor = audit->auditor;
    if (!auditor)
        return;
    us_map_free(&auditor->problems);
    us_map_free(&auditor->threads);
    us_map_free(&auditor->cut_numbers);
    us_vec_free(&auditor->stack_tops);
    us_vec_free(&auditor->cuts);
    us_lost_binaries_free(&auditor->lost);
    us_gaps_free(&auditor->gaps);
    free(auditor);
    audit->auditor = NULL;
    us_nameless_free(&audit->nameless);
    us_vec_free(&audit->problems);
}
