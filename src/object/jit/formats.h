/* Readers of perf-PID.map and jitdump. */
#ifndef US_OBJECT_JIT_FORMATS_H
#define US_OBJECT_JIT_FORMATS_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/diagnostics.h"
#include "object/code_history.h"
#include "unwind/module.h"

struct us_jit_line {
    uint32_t offset, line; /* from the start of the code */
    const char *file;
};

/* Its addresses are relative to the code, so one may serve many. */
struct us_jit_frames {
    struct us_bytes eh_frame, header;
};

/* A zeroed table is empty. It borrows nothing. */
struct us_jit_table {
    struct us_code_history history;
    US_VEC(struct us_jit_line) lines;
    US_VEC(struct us_jit_frames) frames; /* a code's `frames` counts from one */
    struct us_arena names;
    /* What the line tables show of whether their addresses are shifted. */
    bool has_unshifted_line, has_shifted_line;
};

/* How far one file has been read. Start it zeroed, but for the first three fields. */
struct us_jit_reader {
    const char *name; /* for warnings */
    bool timed;       /* a dump's clock is the recording's; else its code was always there */
    bool growing;     /* so its last line may be half written */
    size_t offset;
    uint64_t time; /* of a map: since when its next lines hold */

    /* Of a dump. */
    bool big_endian, is_v8, ended;
    bool reuses_addresses, has_bad_lines;
    struct us_map versions; /* by the dump's code index */
    uint32_t first_version;
    uint64_t lines_address; /* of the code whose lines came last, ahead of it */
    uint32_t first_line, line_count;
    uint32_t frames; /* of the next code; or zero */
};

/* Each reads what is new in the file's `bytes`, and keeps what precedes any damage. */
void us_read_jit_map(struct us_jit_table *table, struct us_jit_reader *reader,
                     struct us_bytes bytes, struct us_diagnostics *diagnostics);
void us_read_jitdump(struct us_jit_table *table, struct us_jit_reader *reader,
                     struct us_bytes bytes, struct us_diagnostics *diagnostics);
/* Frees it, and leaves it at the start of the file. */
void us_jit_reader_reset(struct us_jit_reader *reader);
/* Null when the code has no line there. */
const struct us_jit_line *us_jit_table_line(const struct us_jit_table *table,
                                            const struct us_named_code *code, uint64_t address);
/* The sections are empty when the code has none, and live as long as the table. */
struct us_generated_code us_jit_table_frames(const struct us_jit_table *table,
                                             const struct us_named_code *code);
void us_jit_table_free(struct us_jit_table *table);

#endif
