/* Unwinds a copy of this process's own stack, taken inside a libc callback. It needs only the
 * unwinding library, so that tests can cross-compile it. */
#ifndef US_CLI_SELF_CHECK_H
#define US_CLI_SELF_CHECK_H

#include <unspool/unwind.h>

#include <stdbool.h>
#include <stdio.h>

enum { SELF_CHECK_FRAMES = 64 };

struct self_check {
    struct unspool_unwound_frame frames[SELF_CHECK_FRAMES];
    const char *names[SELF_CHECK_FRAMES]; /* of the check's own functions; null for the others */
    size_t count;
    enum unspool_end end;
    char problem[1100]; /* empty when it passed */
};

/* Call it on the main thread. Returns whether it passed. */
bool self_check_run(struct self_check *check);
void self_check_print(const struct self_check *check, FILE *to);

#endif
