/* Errors travel as values: the library neither prints nor exits. */
#ifndef US_BASE_ERROR_H
#define US_BASE_ERROR_H

#include <stdbool.h>

#define US_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define US_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum us_status {
    US_OK,
    US_ERROR_MEMORY,
    US_ERROR_SYSTEM, /* a system call failed; see system_error */
    US_ERROR_FORMAT, /* external bytes make no sense */
    US_ERROR_LIMIT,  /* past a limit of docs/limits.md */
    US_ERROR_USAGE,  /* the caller asked for something impossible */
};

struct us_error {
    enum us_status status;
    int system_error;
    char message[1024]; /* names the file and the cause; may hold untrusted bytes */
};

/* These fill `error` and return false, for `return us_fail(...)`. */
bool us_fail(struct us_error *error, enum us_status status, const char *format, ...) US_PRINTF(3);
/* Appends ": " and the text for the current errno. */
bool us_fail_errno(struct us_error *error, const char *format, ...) US_PRINTF(2);
bool us_fail_memory(struct us_error *error);

/* Where trouble that does not stop the work is told. `emit` may be null, and may be called from
 * any thread. */
struct us_warnings {
    void (*emit)(void *context, const char *message);
    void *context;
};

void us_warn(const struct us_warnings *warnings, const char *format, ...) US_PRINTF(2);

/* What an iterator's next() found. */
enum us_next { US_NEXT_FAILED = -1, US_NEXT_DONE = 0, US_NEXT_ITEM = 1 };

#endif
