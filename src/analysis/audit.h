/* Why stacks are not whole, grouped by cause and binary. */
#ifndef US_ANALYSIS_AUDIT_H
#define US_ANALYSIS_AUDIT_H

#include "analysis/nameless.h"
#include "analysis/runtime_gaps.h"
#include "pipeline/pipeline.h"

struct us_problem {
    enum us_end end;
    const struct us_mapping *binary; /* where the stacks stop; null when it is not to blame */
    const struct us_arch *arch;      /* of the first such sample; may be null */
    uint64_t samples;
    int frame_pointers; /* above zero if most of the first stacks stop in code that has them */
    size_t order;       /* of first appearance */
    bool names_only;    /* the stacks were finished before the binary was lost */
};

enum { US_LARGEST_DUMP = 65528 };

/* About the stacks that end in US_END_STACK_TRUNCATED. */
struct us_truncation {
    uint64_t dump_size;      /* what the recording asked for */
    uint64_t cut_early;      /* dumps that the kernel stopped short of that */
    uint64_t within_largest; /* stacks that are known to fit the largest dump */
    uint64_t enough;         /* for 99% of those not cut early */
    bool enough_is_known; /* from where whole stacks of the same threads end; else a lower bound */
};

struct us_audit {
    struct us_totals totals;
    uint64_t lost, throttled_time;
    bool cut_short;
    bool by_collector;       /* the BPF collector copied the stacks of every recording */
    uint64_t caller_missing; /* stacks that are known to leave out a caller */
    /* Of those that reach their root: with every gap named by a call, and the others. */
    uint64_t inferred, with_gaps;
    uint64_t broken_with_gaps;
    uint64_t gaps_in_generated_code; /* of those that reach their root */
    bool records_stacks;             /* some sample's event asked for a chain or a dump */
    struct us_truncation truncation;
    struct us_runtime_gaps runtime_gaps;
    US_VEC(struct us_problem) problems; /* largest first */
    struct us_nameless nameless;        /* only from us_audit_run() */
    struct us_auditor *auditor;
};

/* Stacks that reach their root, and skip nothing. */
static inline uint64_t us_audit_whole(const struct us_audit *audit)
{
    return audit->totals.ends[US_END_ROOT] - audit->inferred - audit->with_gaps;
}

/* Reads the rest of `pipeline` and those joined to it, which must outlive the audit. Free it after
 * a failure too. */
bool us_audit_run(struct us_audit *audit, struct us_pipeline *pipeline, struct us_error *error);
/* The same around a reading that serves something else too. The audit must not move meanwhile. */
bool us_audit_begin(struct us_audit *audit, struct us_pipeline *pipeline, struct us_error *error);
bool us_audit_finish(struct us_audit *audit, struct us_error *error);
void us_audit_free(struct us_audit *audit);

#endif
