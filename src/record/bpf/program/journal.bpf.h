/* Writes the journals of context switches. The programs that do so run inside the scheduler, so no
 * two meet on a CPU. */
#ifndef US_RECORD_BPF_PROGRAM_JOURNAL_BPF_H
#define US_RECORD_BPF_PROGRAM_JOURNAL_BPF_H

#include "record/bpf/program/lanes.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, uint32_t);
    __uint(value_size, sizeof(struct us_wire_journal));
} journals SEC(".maps");

static __always_inline void note_switch(void *context, uint64_t time, uint32_t thread,
                                        enum us_wire_turn turn)
{
    uint32_t cpu = bpf_get_smp_processor_id();
    struct us_wire_journal *journal =
        settings.journals_switches && thread ? bpf_map_lookup_elem(&journals, &cpu) : NULL;
    if (!journal)
        return;
    uint32_t written = journal->written;
    if (written - *(volatile uint32_t *)&journal->read < US_WIRE_JOURNAL) {
        journal->entries[written % US_WIRE_JOURNAL] = (struct us_wire_switch){time, thread, turn};
        __sync_lock_test_and_set(&journal->written, written + 1); /* orders the stores */
        return;
    }
    struct us_wire_spilled_switch spilled = {.entry = {time, thread, turn}};
    const struct lane *lane = find_lane(US_LANE_OF_RESUMES);
    if (lane)
        send(context, lane, US_WIRE_SWITCH, &spilled.piece, sizeof spilled);
}

/* A thread may be preempted after it has said that it will sleep, and the scheduler may leave one
 * that sleeps in its queue for a while. */
static __always_inline bool is_being_preempted(const struct task_struct *task)
{
    return (HAS_FIELD(STATE) && !FIELD(uint32_t, task, STATE)) ||
           (HAS_FIELD(IS_QUEUED) && FIELD(uint8_t, task, IS_QUEUED) &&
            !(HAS_FIELD(LEAVES_QUEUE_LATE) && FIELD(uint8_t, task, LEAVES_QUEUE_LATE)));
}

static __always_inline void note_departure(void *context, uint64_t time,
                                           const struct task_struct *task, uint32_t thread)
{
    if (settings.journals_switches)
        note_switch(context, time, thread,
                    is_being_preempted(task) ? US_WIRE_IS_PREEMPTED : US_WIRE_BLOCKS);
}

#endif
