/* The argument of --filter: comparisons of a sample's fields, joined by && and ||. */
#ifndef US_SOURCE_CONDITION_H
#define US_SOURCE_CONDITION_H

#include "source/fields.h"

/* A zeroed one holds for every sample. */
struct us_condition {
    US_VEC(struct us_test) tests;
};

/* Borrows `text`. Free the condition after a failure too. */
bool us_condition_parse(struct us_condition *condition, const char *text, struct us_error *error);
/* Fails on a field that no event has, and on a comparison that does not suit its field. */
bool us_condition_check(const struct us_condition *condition, const struct us_recording *recording,
                        struct us_error *error);
/* A comparison of a field that the event lacks is false. */
bool us_condition_holds(const struct us_condition *condition, const struct us_event *event,
                        const struct us_sample_fields *sample);
void us_condition_free(struct us_condition *condition);

#endif
