/* The sample that the kernel would have written of a thread in a given state. */
#ifndef US_RECORD_BPF_STATE_SAMPLE_H
#define US_RECORD_BPF_STATE_SAMPLE_H

#include "arch/arch.h"
#include "record/bpf/wire.h"
#include "source/recording.h"

/* `record` comes with its event, thread and time, and leaves with a chunk for the caller to
 * release. It has no dump yet. False when memory runs out. */
bool us_sample_of_state(const struct us_wire_state *state, uint32_t cpu, struct us_record *record);
/* The same for all of a whole sample that comes before its copy. `entries` is its chain, which must
 * be within US_WIRE_CHAIN. */
bool us_sample_of_piece(const struct us_wire_whole_sample *sample, uint64_t ip,
                        const uint8_t *entries, struct us_record *record);

/* False if the sample has no user registers. */
bool us_sampled_stack_pointer(const struct us_arch *kernel, const struct us_record *record,
                              uint64_t *sp);

#endif
