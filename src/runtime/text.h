/* A runtime's strings as UTF-8. */
#ifndef US_RUNTIME_TEXT_H
#define US_RUNTIME_TEXT_H

#include "base/cursor.h"
#include "runtime/language.h"

/* A zeroed one is empty. What does not fit is cut. */
struct us_runtime_text {
    char bytes[US_MAX_RUNTIME_TEXT];
    size_t length;
};

/* Appends characters of 1 (Latin-1), 2 (UTF-16) or 4 bytes each, in the host's byte order. */
void us_runtime_text_append(struct us_runtime_text *text, struct us_bytes characters,
                            unsigned width);

#endif
