/* A JIT map has no times, so of two functions that had one address in turn the later would get all
 * samples. The recorder notes how the file grows, which dates its lines. */
#ifndef US_OBJECT_JIT_GROWTH_H
#define US_OBJECT_JIT_GROWTH_H

#include "object/jit/formats.h"
#include "sys/file.h"

/* A zeroed one has seen nothing. */
struct us_map_growth {
    /* A line "SIZE TIME ns", in hex, says that the map had no more than SIZE bytes at TIME. */
    US_VEC(char) text;
    uint64_t inode, size, seen_at;
};

/* `time` is of CLOCK_MONOTONIC, just before the file was examined. */
void us_map_growth_note(struct us_map_growth *growth, const struct us_file_facts *map,
                        uint64_t time);
/* As us_read_jit_map(), with the times of such a `text`. */
void us_read_dated_jit_map(struct us_jit_table *table, struct us_jit_reader *reader,
                           struct us_bytes map, struct us_bytes text,
                           struct us_diagnostics *diagnostics);

#endif
