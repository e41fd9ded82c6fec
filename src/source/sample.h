/* The fields of a SAMPLE record. Results borrow from the record. Parsing is thread-safe, and
 * returns false when the record is too short for what it claims to hold. */
#ifndef US_SOURCE_SAMPLE_H
#define US_SOURCE_SAMPLE_H

#include "base/verdict.h"
#include "source/recording.h"

struct us_recorded_regs {
    bool present;
    bool with_vectors; /* which gives the mask's upper bits other meanings */
    uint64_t abi;
    struct us_words values; /* empty with ABI none */
};

/* What unspool adds to a sample that it has unwound; see docs/file-format.md. */
struct us_trailer {
    bool present;
    enum us_end end;
    bool caller_missing;
    bool marks_skips;       /* `frames` tells where; release 0.1 did not store that */
    uint8_t task_word_size; /* 4 or 8; zero when unknown */
    uint32_t dump_needed;
    /* One for each chain entry that is no marker: an enum us_via and the flags below. The chain
     * holds a frame that has neither flag as its return address minus one. */
    struct us_bytes frames;
    struct us_bytes runtime; /* a language runtime's frames, for runtime/stored.h; or empty */
};

enum {
    US_TRAILER_VIA = 0x1f,
    US_TRAILER_CALLEE_SKIPPED = 0x20,
    US_TRAILER_TRAMPOLINE = 0x40,
    US_TRAILER_EXACT = 0x80
};

/* A field is meaningful when the event's sample_type has it, and zero otherwise; `period` falls
 * back on the event's fixed period, then on 1. A time that perf made up is zero too. */
struct us_sample_fields {
    uint64_t ip, time, address, id, stream_id, period, weight, data_source, physical_address;
    uint32_t pid, tid, cpu;
    struct us_words read; /* see us_sample_count() */
    struct us_words chain;
    struct us_bytes raw;
    struct us_words branches; /* from, to and flags for each, newest first */
    struct us_recorded_regs user_regs, intr_regs;
    struct us_bytes stack; /* the valid part of the dump */
    uint32_t stack_room;   /* the size that was set aside for it */
    /* Only while recording with the BPF collector; see source/annex.h. */
    uint32_t red_zone;       /* so many bytes before `stack` are the memory below SP */
    struct us_bytes runtime; /* what the collector found of a language runtime, at that instant */
    struct us_trailer trailer;
};

bool us_parse_sample(const struct us_record *record, struct us_sample_fields *sample);

struct us_count {
    uint64_t value, id; /* the id is zero when not recorded */
};

/* The counter values that a sample read, by index; false past the last. */
bool us_sample_count(const struct us_event *event, const struct us_sample_fields *sample,
                     size_t index, struct us_count *count);

/* Offsets in a sample at which a field starts, or would. */
struct us_sample_layout {
    size_t chain, after_chain, user_regs, stack, after_stack, end;
    bool lacks_last_word; /* `end` is where the record stops, one word early */
};

bool us_parse_sample_layout(const struct us_record *record, struct us_sample_fields *sample,
                            struct us_sample_layout *layout);

#endif
