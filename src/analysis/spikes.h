/* Short stretches of time in which a function, or everything together, cost far more than usual. */
#ifndef US_ANALYSIS_SPIKES_H
#define US_ANALYSIS_SPIKES_H

#include "analysis/moments.h"

struct us_spike {
    uint64_t start, end;
    uint32_t function; /* US_NONE when no one function explains it */
    uint64_t weight;   /* its total cost from start to end */
    double usual;      /* its cost in as much time, outside the spike */
};

enum { US_MOST_SPIKES = 5 };

/* The largest first, and none within another. False when memory runs out. */
bool us_find_spikes(const struct us_moments *moments, struct us_spike spikes[US_MOST_SPIKES],
                    size_t *count);

#endif
