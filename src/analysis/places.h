/* perf's --dsos and --symbols: the binaries and functions that the user asked for. */
#ifndef US_ANALYSIS_PLACES_H
#define US_ANALYSIS_PLACES_H

#include <stdbool.h>

/* Comma-separated lists; null keeps everything. */
struct us_places {
    const char *binaries, *functions;
};

/* A binary goes by its path or by the last part of it. A null name is in no list. */
bool us_places_have_binary(const struct us_places *places, const char *path);
bool us_places_have_function(const struct us_places *places, const char *name);

#endif
