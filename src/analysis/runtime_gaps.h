/* Counts the samples that ran a language, and those that lack some of its frames. */
#ifndef US_ANALYSIS_RUNTIME_GAPS_H
#define US_ANALYSIS_RUNTIME_GAPS_H

#include "pipeline/sample.h"

enum { US_SEEN_BINARIES = 256 };

/* Start it zeroed. */
struct us_runtime_gaps {
    /* Under US_GAP_NONE are those that lack nothing. */
    uint64_t samples[US_LANGUAGE_COUNT][US_GAP_COUNT];
    /* By the address of its name, which equal names share. */
    struct us_seen_binary {
        const char *name;
        enum us_language language;
    } seen[US_SEEN_BINARIES];
};

void us_runtime_gaps_count(struct us_runtime_gaps *gaps, const struct us_sample *sample);

#endif
