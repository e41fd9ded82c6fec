/* The sample that the kernel would have written of a thread in a given state. */
#ifndef US_RECORD_BPF_STATE_SAMPLE_H
#define US_RECORD_BPF_STATE_SAMPLE_H

#include "record/bpf/wire.h"
#include "source/recording.h"

/* `record` comes with its event, thread and time, and leaves with a chunk for the caller to
 * release. It has no dump yet. False when memory runs out. */
bool us_sample_of_state(const struct us_wire_state *state, uint32_t cpu, struct us_record *record);

#endif
