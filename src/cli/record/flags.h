/* The command line of `record`, and the part of it that other commands that sample share. */
#ifndef US_CLI_RECORD_FLAGS_H
#define US_CLI_RECORD_FLAGS_H

#include "cli/cli.h"
#include "session/record.h"

/* For the option table of each command that samples. It adds "freq", whose default is its own. */
/* clang-format off */
#define CLI_SAMPLING_OPTIONS \
    {"event", 'e', "LIST", "what to sample (default cycles; cpu-clock without a PMU, and for agent)"}, \
    {"count", 'c', "N", "take a sample every N events instead"}, \
    {"pid", 'p', "LIST", "sample these running processes and their descendants"}, \
    {"tid", 't', "LIST", "sample these running threads"}, \
    {"all-cpus", 'a', NULL, "sample the whole machine"}, \
    {"cpu", 'C', "LIST", "sample all that runs on these CPUs, such as 0,2-3"}, \
    {"cgroup", 'G', "LIST", "sample this cgroup, or one cgroup for each event"}, \
    {"duration", 0, "TIME", "stop after this long"}, \
    {"frame-pointers", 'g', NULL, "cheaper: follow frame pointers instead of unwinding"}, \
    {"call-graph", 0, "MODE", "fp (as -g), dwarf (the default) or dwarf,BYTES"}, \
    {"mmap-pages", 'm', "SIZE", "the ring buffer of each CPU, in pages or with K, M or G"}
/* clang-format on */

extern const struct cli_option cli_record_options[];

/* The options borrow from the call and from `lists`, which the caller frees. These return an exit
 * status, after printing why unless that is CLI_DONE. */
int cli_read_sampling_flags(const struct cli_call *call, struct us_arena *lists,
                            struct us_live_session_options *options);
int cli_read_record_flags(const struct cli_call *call, struct us_arena *lists,
                          struct us_record_options *options);

#endif
