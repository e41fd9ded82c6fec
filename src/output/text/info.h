/* What a recording holds, as text or as JSON; see docs/file-format.md. */
#ifndef US_OUTPUT_TEXT_INFO_H
#define US_OUTPUT_TEXT_INFO_H

#include "pipeline/pipeline.h"
#include "sys/sink.h"

struct us_event_totals {
    uint64_t samples, period_sum;
};

/* Start from a zeroed one. */
struct us_info {
    const struct us_recording *recording;
    const struct us_arch *arch; /* of the kernel, even if only the binaries tell; may be null */
    struct us_event_totals all;
    US_VEC(struct us_event_totals) events;
    uint64_t first_time, last_time;
    uint64_t processes, threads; /* that have samples */
    uint64_t dumps;              /* samples that hold stack memory */
    struct us_info *next;        /* of the pipeline that is joined to this one's */
};

/* Takes every remaining sample of `pipeline` and those joined to it, without unwinding. */
bool us_info_gather(struct us_info *info, struct us_pipeline *pipeline, struct us_error *error);
void us_info_free(struct us_info *info);

/* The text describes each recording in turn. The JSON adds them up, and has the first's machine. */
void us_write_info(const struct us_info *info, struct us_sink *sink);
void us_write_info_json(const struct us_info *info, struct us_sink *sink);

#endif
