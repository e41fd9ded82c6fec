/* Readers of perf-PID.map and jitdump. */
#ifndef US_OBJECT_JIT_FORMATS_H
#define US_OBJECT_JIT_FORMATS_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/diagnostics.h"
#include "object/code_history.h"

struct us_jit_line {
    uint32_t offset, line; /* from the start of the code */
    const char *file;
};

/* A zeroed table is empty. */
struct us_jit_table {
    struct us_code_history history;
    US_VEC(struct us_jit_line) lines;
    struct us_arena names;
};

/* `name` is for warnings. Both keep what precedes any damage. */
void us_read_jit_map(struct us_jit_table *table, struct us_bytes bytes, const char *name,
                     struct us_diagnostics *diagnostics);
/* Borrows `bytes`. Unless `timed`, code is taken to have been there from the start. */
void us_read_jitdump(struct us_jit_table *table, struct us_bytes bytes, bool timed,
                     const char *name, struct us_diagnostics *diagnostics);
/* Null when the code has no line there. */
const struct us_jit_line *us_jit_table_line(const struct us_jit_table *table,
                                            const struct us_named_code *code, uint64_t address);
void us_jit_table_free(struct us_jit_table *table);

#endif
