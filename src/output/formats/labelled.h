/* A profile as profile stores take it: stacks that are named as in every view, added up for each
 * process, and grouped by the service that they belong to. */
#ifndef US_OUTPUT_FORMATS_LABELLED_H
#define US_OUTPUT_FORMATS_LABELLED_H

#include "analysis/calltree.h"

struct us_attribute {
    const char *key, *value;
};

/* Where a thread runs. Null is unknown. */
struct us_provenance {
    const char *process, *unit, *container;
};

/* All of this is borrowed. */
struct us_labelling {
    const struct us_provenance *origins;   /* for each of the tally's threads; may be null */
    const struct us_attribute *attributes; /* the user's, which win over ours */
    size_t attribute_count;
    uint64_t start, duration; /* nanoseconds, the first since 1970 */
    bool is_interval;         /* so a store will add it to others */
};

struct us_labelled_row {
    uint32_t service, event, pid;
    uint32_t leaf; /* a node of the tree */
    const char *process, *thread;
    struct us_cost cost;
};

struct us_service {
    const char *name;
    const char *unit, *container; /* may be null */
};

struct us_labelled {
    const struct us_tally *tally;
    struct us_labelling labelling;
    struct us_calltree tree;
    US_VEC(struct us_labelled_row) rows; /* in order of service, then of event */
    US_VEC(struct us_service) services;
    struct us_strings texts;
    struct us_map service_numbers;
    struct us_map binaries; /* by name: one of its locations, unless two builds share the name */
};

/* The tally must have lines, and outlive it. Free it after a failure too, which is for want of
 * memory. */
bool us_labelled_build(struct us_labelled *profile, const struct us_tally *tally,
                       struct us_labelling labelling);
void us_labelled_free(struct us_labelled *profile);

/* How many rows from `first` on, and at most `count`, share its service and, if asked, its event.
 */
size_t us_labelled_run(const struct us_labelled *profile, size_t first, size_t count,
                       bool of_event);

/* Calls `put` for each label of a service, under OpenTelemetry's names. */
void us_labelled_attributes(const struct us_labelled *profile, uint32_t service,
                            void (*put)(void *context, struct us_attribute attribute),
                            void *context);

const char *us_labelled_function_name(const struct us_labelled *profile, uint32_t node);

/* None where it is unknown or in doubt. */
struct us_build_id us_labelled_build_id(const struct us_labelled *profile, const char *binary);

/* The period of an event that samples CPU time, and otherwise zero. A timer that is late gives one
 * sample for several ticks, and rows count the ticks. */
uint64_t us_cpu_tick(const struct us_event *event);

/* What rows of one event measure. */
struct us_measure {
    const char *name, *unit;
    uint64_t period;         /* the mean */
    bool is_steady_cpu_time; /* so that a count of samples says it all */
};

struct us_measure us_labelled_measure(const struct us_labelled *profile, size_t first,
                                      size_t count);

#endif
