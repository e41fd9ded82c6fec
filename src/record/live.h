/* The running kernel as a source of records. */
#ifndef US_RECORD_LIVE_H
#define US_RECORD_LIVE_H

#include "record/options.h"
#include "runtime/plan_key.h"
#include "source/records.h"

/* Opens the events; nothing is sampled yet. The functions below take only such a source, on the
 * thread that reads it. It yields US_RECORD_IDLE at least ten times a second while it keeps up. */
struct us_source *us_live_open(const struct us_live_options *options, struct us_error *error);
/* Call before the first next(), and before the child is released. */
bool us_live_start(struct us_source *source, struct us_error *error);
/* The source ends once it has handed out what was sampled until now. */
void us_live_stop(struct us_source *source);
/* By a command of --control. */
bool us_live_was_told_to_stop(struct us_source *source);

/* For the next second, empties the rings at least every so many milliseconds. */
void us_live_hurry(struct us_source *source, unsigned milliseconds);

/* Only for a source that uses BPF; see us_collector_set_plan(). */
void us_live_set_plan(void *source, struct us_plan_key key, struct us_bytes plan);

/* Appends to the command line that the recording shows. */
bool us_live_remark(struct us_source *source, const char *remark, struct us_error *error);

/* True if the source was overloaded, and kept only the top of this sample's dump. */
bool us_live_dump_was_cut(const struct us_event *event, const struct us_sample_fields *sample);
/* Bytes of records that wait to be read. */
size_t us_live_backlog(struct us_source *source);
/* Samples a second if every CPU is busy. */
uint64_t us_live_peak_rate(const struct us_source *source);
/* If not, `*obstacle` says why, as a clause; it is null where the options ruled it out. */
bool us_live_uses_bpf(const struct us_source *source, const char **obstacle);
/* Bytes for each CPU. */
uint64_t us_live_sample_interval(const struct us_source *source); /* see struct us_plan */
size_t us_live_ring_size(const struct us_source *source);
/* Now, by the clock that times the records. */
uint64_t us_live_time(const struct us_source *source);

#endif
