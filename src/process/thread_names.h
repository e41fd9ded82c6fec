/* The names of threads. A machine that runs for weeks sees new ones without end, so there are two
 * tables: now and then the names in use move to the other, which is emptied first. */
#ifndef US_PROCESS_THREAD_NAMES_H
#define US_PROCESS_THREAD_NAMES_H

#include "base/strings.h"
#include "process/tasks.h"

/* A zeroed one is empty. */
struct us_thread_names {
    struct us_strings tables[2];
    size_t holders[2]; /* a table is not emptied while it has any */
    uint8_t current;
};

/* Null when memory runs out. */
static inline const char *us_thread_name(struct us_thread_names *names, const char *text)
{
    return us_strings_intern(&names->tables[names->current], text);
}

/* Changes tables if most names are of no task. False when memory runs out. */
bool us_thread_names_renew(struct us_thread_names *names, const struct us_tasks *tasks);
void us_thread_names_free(struct us_thread_names *names);

#endif
