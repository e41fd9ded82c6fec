/* Numbers each distinct place in code, and names it once. All workers share one table. It copies
 * what it needs of a mapping, so it stays valid while a live source recycles those. */
#ifndef US_PROFILE_LOCATIONS_H
#define US_PROFILE_LOCATIONS_H

#include "profile/names.h"

struct us_locations_options {
    struct us_names_options names;
    unsigned workers; /* threads that may locate at once; zero is one */
    /* Name a location when it is first seen, and not only in us_locations_name_all(). */
    bool name_at_once;
    /* With that: one location may stand for all the addresses of a binary that have its names.
     * Which of them it does is a matter of chance. */
    bool by_name;
};

struct us_locations;

/* Null when memory runs out. Destroy it before the pipelines whose frames it has seen. */
struct us_locations *us_locations_create(struct us_locations_options options);
void us_locations_destroy(struct us_locations *locations);

/* The number of each frame's location, counting from zero. False when memory runs out. */
bool us_locate(struct us_locations *locations, unsigned worker, const struct us_frame *frames,
               size_t count, uint64_t time, uint32_t *numbers);

bool us_locate_interpreted(struct us_locations *locations, unsigned worker,
                           enum us_language language, struct us_stored_frame frame,
                           uint32_t *number);
const struct us_names_options *us_locations_naming(const struct us_locations *locations);

/* The rest is for one thread, while no worker locates. */

/* The number here of a location of another table, whose names it takes over. US_NONE when memory
 * runs out. */
uint32_t us_locations_import(struct us_locations *locations, const struct us_location *location);
/* Null when memory runs out. Holds until the next is located. */
const struct us_location *us_locations_named(struct us_locations *locations, uint32_t number);
/* Locates and names one frame. */
const struct us_location *us_locations_frame(struct us_locations *locations,
                                             const struct us_frame *frame, uint64_t time);
/* False when memory runs out. */
bool us_locations_name_all(struct us_locations *locations);
/* All locations, by number. Holds until the next is located. */
const struct us_location *us_locations_all(const struct us_locations *locations, size_t *count);

#endif
