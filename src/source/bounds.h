/* What a recording may ask of us; see docs/limits.md. */
#ifndef US_SOURCE_BOUNDS_H
#define US_SOURCE_BOUNDS_H

enum {
    US_MAX_EVENTS = 65536,
    US_MAX_EVENT_IDS = 1 << 21,
    US_MAX_ATTR_SIZE = 4096,
    US_MAX_METADATA = 256 << 20, /* bytes of features, build ids and names together */
    US_MAX_PARTS = 8192,         /* files in a directory */
    US_MAX_RUNS = 1 << 21,       /* waiting to be merged */
    US_MAX_MERGING = 1 << 30,    /* bytes of runs that overlap in time */
    US_MAX_WINDOW_LOG = 27,      /* what a decompressor may keep: enough for zstd -22 and xz -9 */
    US_EXPANSION_ALLOWANCE = 256 << 20,
    US_MAX_EXPANSION = 4096,
};

#endif
