/* The command to record, held before its exec until the events are open. */
#ifndef US_RECORD_CHILD_H
#define US_RECORD_CHILD_H

#include "base/error.h"

#include <sys/types.h>

/* A zeroed one stands for no command. */
struct us_child {
    const char *program;
    pid_t pid;
    bool held, ended, terminated;
    int channel;
    int wait_status;
};

/* With `spare_stdout`, the command's standard output goes to standard error. */
bool us_child_hold(struct us_child *child, const char *const *command, bool spare_stdout,
                   struct us_error *error);
/* Lets it exec, and fails if that does. */
bool us_child_release(struct us_child *child, struct us_error *error);
/* Never blocks. */
bool us_child_has_ended(struct us_child *child);
/* Gives it that long to end by itself. */
bool us_child_await(struct us_child *child, unsigned milliseconds);
/* A held command never runs, and a running one gets SIGTERM, once. Never blocks. */
void us_child_terminate(struct us_child *child);
/* Terminates it and waits. False if it outlives that. */
bool us_child_end(struct us_child *child);

#endif
