/* Turns context switches into samples of blocked time. The sample taken as a thread leaves the CPU
 * has its stack; it is held until the thread runs again, and then weighs as much as the wait. */
#ifndef US_RECORD_OFF_CPU_H
#define US_RECORD_OFF_CPU_H

#include "source/records.h"

/* Zeroed but for its event to begin with. */
struct us_off_cpu {
    const struct us_event *event;
    struct us_map wait_by_tid;
    US_VEC(struct us_wait) waits;
    size_t flushed;
    struct us_chunk *handed_out;
};

/* Takes every record in time order. US_NEXT_ITEM: pass `record` on, which may have become a
 * finished sample that is valid until the next call. US_NEXT_DONE: it was used up. */
enum us_next us_off_cpu_filter(struct us_off_cpu *off_cpu, struct us_record *record,
                               struct us_error *error);
/* The next wait that was still going on at `time`, when the recording ended. */
bool us_off_cpu_flush(struct us_off_cpu *off_cpu, uint64_t time, struct us_record *record);
void us_off_cpu_free(struct us_off_cpu *off_cpu);

#endif
