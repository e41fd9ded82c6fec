/* The collector's programs and maps, loaded into the kernel. Only descriptors hold them there, so
 * nothing stays behind a recorder that is killed. */
#ifndef US_RECORD_BPF_PROGRAMS_H
#define US_RECORD_BPF_PROGRAMS_H

#include "record/bpf/wire.h"

#include <stdbool.h>

struct us_program_wishes {
    struct us_wire_settings
        settings;  /* all but the fields; journals are kept only if they can be */
    uint32_t cpus; /* one more than the highest number */
    bool wakers, sleepers;
};

enum us_bpf_handle {
    US_BPF_ON_SAMPLE,
    US_BPF_WRITE_SAMPLE, /* in place of that one, where it was wished for and can be */
    US_BPF_ON_SWITCH,
    US_BPF_ON_WAKING,
    US_BPF_ON_RESUME,
    US_BPF_DESCRIBE_THREAD,
    US_BPF_OUTPUTS,
    US_BPF_MAX_PAGES,
    US_BPF_THREADS,
    US_BPF_STASHES,
    US_BPF_JOURNALS,
    US_BPF_PLANS,
    US_BPF_HAS_PLANS,
    US_BPF_HANDLES
};

/* Gives a descriptor for each handle, for the caller to close, or -1 for one that is not needed.
 * Returns null, or what stood in the way, as a clause. */
const char *us_load_programs(const struct us_program_wishes *wishes, int handles[US_BPF_HANDLES]);

#endif
