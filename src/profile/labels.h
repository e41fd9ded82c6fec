/* Gives each function the name under which every view shows it: the one in its source, with
 * parameters, a file or a line only where that is needed to tell it from another. */
#ifndef US_PROFILE_LABELS_H
#define US_PROFILE_LABELS_H

#include "profile/identity.h"

/* The named locations of one profile. */
struct us_labelled {
    const struct us_location *locations;
    size_t count;
    struct us_identity_options options;
    struct us_arena *labels; /* holds the results; what it held before is freed */
};

/* Sets the label of every line. Several profiles are labelled to be compared: a function then has
 * one label in all, which holds nothing that a rebuild changed. False when memory runs out. */
bool us_label_functions(const struct us_labelled *profiles, size_t count);

#endif
