/* The BPF collector, as the recorder holds it. It copies the stacks that the kernel's own dumps
 * would cut short, and the stacks of waits; see record/bpf/wire.h for how they travel. */
#ifndef US_RECORD_BPF_COLLECTOR_H
#define US_RECORD_BPF_COLLECTOR_H

#include "record/bpf/pieces.h"
#include "record/bpf/programs.h"
#include "record/counters.h"
#include "runtime/plan_key.h"

/* What leads the programs' output into the ring of a CPU's samples. */
struct us_conduit {
    int descriptor;
    size_t channel;
    uint64_t id;
};

/* A zeroed one is not loaded. */
struct us_collector {
    bool loaded;
    struct us_program_wishes wishes;
    struct us_piece_format format;
    int handles[US_BPF_HANDLES];
    US_VEC(int) links; /* to tracepoints */
    US_VEC(struct us_conduit) conduits;
    struct us_wire_stash *stashes;    /* null unless the programs stash the stacks of waits */
    struct us_wire_journal *journals; /* by CPU; null if the kernel reports the switches */
};

/* Loads the programs, and names them in the events of the plan that they can serve. Returns null,
 * or what stood in the way, as a clause. Close it in either case. */
const char *us_collector_load(struct us_collector *collector, struct us_plan *plan,
                              const struct us_target *target);
/* Once the counters are open, and before they count. Returns as above. */
const char *us_collector_connect(struct us_collector *collector, const struct us_plan *plan,
                                 const struct us_counters *counters);
/* Lets the pieces, and reports of their loss, pass for records of the first event. */
bool us_collector_add_ids(const struct us_collector *collector, struct us_recording *recording,
                          struct us_error *error);
void us_collector_close(struct us_collector *collector);

/* Tells the programs how to walk the runtime of a process, or with an empty plan no longer to. If
 * they have no room for it, its samples say so. */
void us_collector_set_plan(const struct us_collector *collector, struct us_plan_key key,
                           struct us_bytes plan);

/* Pieces that found the channel's ring full. Each stands for one sample. */
uint64_t us_collector_lost(const struct us_collector *collector, size_t channel);

/* The registers and kernel frames of a thread that is not running. Needs Linux 6.1. */
bool us_collector_describe(const struct us_collector *collector, uint32_t tid,
                           struct us_wire_description *description);
/* Has the programs look out for the waker of such a thread, which they have not seen leave. */
void us_collector_adopt(const struct us_collector *collector,
                        struct us_wire_description *description);

#endif
