#include "process/thread_names.h"

enum { SPARE_NAMES = 4096 };

bool us_thread_names_renew(struct us_thread_names *names, const struct us_tasks *tasks)
{
    uint8_t other = !names->current;
    if (names->tables[names->current].all.count < SPARE_NAMES + 2 * tasks->all.count ||
        names->holders[other])
        return true;
    us_strings_free(&names->tables[other]);
    names->tables[other] = (struct us_strings){0};
    names->current = other;
    for (size_t i = 0; i < tasks->all.count; i++) {
        struct us_task *task = tasks->all.items[i];
        if (task->comm && !(task->comm = us_thread_name(names, task->comm)))
            return false;
    }
    return true;
}

void us_thread_names_free(struct us_thread_names *names)
{
    us_strings_free(&names->tables[0]);
    us_strings_free(&names->tables[1]);
}
