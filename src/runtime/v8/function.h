/* JavaScript functions: their names, files and lines. V8 calls one a SharedFunctionInfo, as all its
 * closures share it. */
#ifndef US_RUNTIME_V8_FUNCTION_H
#define US_RUNTIME_V8_FUNCTION_H

#include "runtime/runtime.h"

struct us_v8_function {
    const struct us_runtime_function *function;
    const struct us_v8_script *script;
    uint64_t shared, identity, checked_at;
    uint64_t certain_from; /* an earlier sample may have run what it has replaced */
};

/* Null unless a function is at `shared`. */
const struct us_v8_function *us_v8_function(struct us_reading *reading, uint64_t shared);
/* Of an offset in its script; zero when unknown. */
uint32_t us_v8_line(const struct us_v8_function *function, int64_t offset);

/* A place in the source. Both are below zero for none. */
struct us_v8_position {
    int64_t offset, inlining;
};

struct us_v8_position us_v8_position_of(uint64_t bits);
/* From a table that says where in the source each stretch of some code starts. */
struct us_v8_position us_v8_find_position(const struct us_reading *reading, struct us_bytes table,
                                          int64_t code_offset);

/* One of the functions that run at an address of optimized code. */
struct us_v8_inlined {
    const struct us_v8_function *function;
    int64_t offset; /* in its script */
};

enum { US_V8_MOST_INLINED = 64 };

struct us_v8_bytecode {
    const struct us_v8_function *function;
    uint64_t checked_at, seen_at;
    uint64_t certain_from; /* as of a function */
    uint32_t size;
    size_t table_size;
    uint8_t table[];
};

/* With --interpreted-frames-native-stack, bytecode comes paired with a copy of the interpreter. */
uint64_t us_v8_unwrap_bytecode(struct us_reading *reading, uint64_t data);
/* Of a function. The caller checks its type. */
uint64_t us_v8_bytecode_of(struct us_reading *reading, uint64_t shared);
/* The function whose bytecode is at `bytecode`: that of `closure` if it says so, or else, with
 * `trusts_notes`, the one that last did and still does. Null for neither, and for a sample
 * that may be older than that function. */
const struct us_v8_bytecode *us_v8_bytecode(struct us_reading *reading, uint64_t bytecode,
                                            uint64_t closure, bool trusts_notes);
uint32_t us_v8_bytecode_line(const struct us_reading *reading,
                             const struct us_v8_bytecode *bytecode, int64_t offset);

#endif
