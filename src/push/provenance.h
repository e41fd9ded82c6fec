/* The program, systemd unit and container of running processes, from /proc. */
#ifndef US_PUSH_PROVENANCE_H
#define US_PUSH_PROVENANCE_H

#include "output/formats/labelled.h"

/* A zeroed one is empty. It only grows, so free it after each interval. */
struct us_provenances {
    US_VEC(struct us_provenance) threads; /* in the order in which they were added */
    struct us_map parents, last_threads;  /* by pid */
    struct us_strings texts;
};

/* These return false when memory runs out. */

/* A process that is gone before it can be asked is taken to have stayed in its parent's cgroup. */
bool us_provenances_note_fork(struct us_provenances *origins, uint32_t pid, uint32_t parent);
bool us_provenances_add(struct us_provenances *origins, const struct us_thread_label *thread);
/* Fills in the unit and the container from the text of /proc/PID/cgroup, which it cuts up. */
bool us_provenances_parse_cgroups(struct us_provenances *origins, char *text,
                                  struct us_provenance *origin);
void us_provenances_free(struct us_provenances *origins);

#endif
