/* Java methods: their names, files and lines. */
#ifndef US_RUNTIME_HOTSPOT_METHOD_H
#define US_RUNTIME_HOTSPOT_METHOD_H

#include "runtime/runtime.h"

/* Of the notebook. */
enum { US_JVM_METHODS = 1, US_JVM_BLOBS, US_JVM_CALL_SITES, US_JVM_SAMPLED_SITES };

struct us_jvm_method {
    const struct us_runtime_function *function;
    uint64_t code; /* the address of its bytecodes */
    uint32_t code_size;
    uint64_t checked_at, seen_at;
    uint64_t read_for;     /* the time of the sample for which it was last read */
    uint64_t certain_from; /* an earlier sample may have run another method in its place */
    size_t line_table_size;
    uint8_t line_table[];
};

/* Null unless a Method is at `address`. */
const struct us_jvm_method *us_jvm_method(struct us_reading *reading, uint64_t address);
/* Zero when unknown. An `index` below zero stands for the method's entry. */
uint32_t us_jvm_line(const struct us_reading *reading, const struct us_jvm_method *method,
                     int64_t index);

#endif
