#include "output/text/advice.h"

#include "object/own_id.h"

#include <inttypes.h>
#include <stdio.h>

#define COLLECTOR "the BPF collector, which `unspool record` uses as root, "

/* Adds `cure`, which frame pointers bring, unless the code has them already. */
static const char *or_frame_pointers(const struct us_problem *problem, const char *advice,
                                     const char *cure, char *buffer)
{
    if (problem->frame_pointers > 0)
        return advice;
    snprintf(buffer, US_ADVICE_SIZE, "%s With -fno-omit-frame-pointer, %s", advice, cure);
    return buffer;
}

#define GOES_ON "`unspool record` goes on from the kernel's chain."

static const char *advise_truncated(const struct us_audit *audit, const struct us_problem *problem,
                                    char *buffer)
{
    const struct us_truncation *truncation = &audit->truncation;
    uint64_t samples = problem->samples;
    if (audit->by_collector)
        return or_frame_pointers(
            problem,
            "The BPF collector copies up to 4 MiB of a stack, or half a ring buffer (-m). It "
            "copies "
            "64 KiB of a coroutine's, and of any once deep copies take a third of a CPU: lower the "
            "rate (-F).",
            GOES_ON, buffer);
    if (truncation->cut_early * 2 > samples)
        return or_frame_pointers(
            problem,
            "The kernel stopped these dumps early, at a page of stack that was not in memory. A "
            "larger dump does not help, but " COLLECTOR "copies past such pages.",
            GOES_ON, buffer);
    if (truncation->dump_size >= US_LARGEST_DUMP ||
        (truncation->enough > US_LARGEST_DUMP && !truncation->within_largest))
        return or_frame_pointers(
            problem,
            "These stacks are deeper than the largest dump (65528 bytes), and " COLLECTOR
            "copies up to 4 MiB. Or let --stitch guess the rest.",
            GOES_ON, buffer);
    if (truncation->enough > US_LARGEST_DUMP)
        snprintf(buffer, US_ADVICE_SIZE,
                 "The dump of %" PRIu64
                 " bytes is too short. Use `unspool record`, or --call-graph "
                 "dwarf,65528: that largest dump is enough for %" PRIu64 "%% of these.",
                 truncation->dump_size, truncation->within_largest * 100 / samples);
    else if (truncation->enough_is_known)
        snprintf(buffer, US_ADVICE_SIZE,
                 "The dump of %" PRIu64
                 " bytes is too short. Record with --call-graph dwarf,%" PRIu64
                 ", which is enough for 99%% of these, or use `unspool record`.",
                 truncation->dump_size, truncation->enough);
    else
        snprintf(buffer, US_ADVICE_SIZE,
                 "The dump of %" PRIu64
                 " bytes is too short, and the next frame alone needs up to %" PRIu64
                 ". Record with --call-graph dwarf,65528, or use `unspool record`.",
                 truncation->dump_size, truncation->enough);
    return buffer;
}

static const char *advise_binary(const struct us_problem *problem, char *buffer)
{
    const struct us_object *object = problem->binary ? problem->binary->object : NULL;
    const struct us_object_key *key = object ? us_object_key(object) : NULL;
    char id[US_BUILD_ID_TEXT] = "";
    if (key && !us_is_own_id(&key->build_id))
        us_build_id_text(&key->build_id, id);
    if (key && problem->end == US_END_WRONG_BINARY && problem->binary->file.id == US_ID_IS_ABSENT)
        return "This file has no recorded build id, and is not the one that ran: it has another "
               "inode, CPU or layout, or was written since. Point --symfs at a copy of the "
               "recorded system; `--symfs /` takes a file here whatever its inode and times.";
    snprintf(buffer, US_ADVICE_SIZE,
             "%s%s%s%s. Point --symfs at a copy of the recorded system, or --buildid-dir at its "
             "~/.debug, or run `unspool archive` there.",
             problem->end == US_END_NO_BINARY ? "This file is missing"
                                              : "The file found is not the one that ran",
             *id ? " (wanted: build id " : "", id, *id ? ")" : "");
    return buffer;
}

static const char *advise_tables(const struct us_problem *problem)
{
    if (problem->binary && problem->binary->region.kind == US_REGION_ANONYMOUS)
        return "This code has no file. `unspool record` walks Java's and node's without any flag; "
               "through other code, and in perf's recordings, only frame pointers lead (for Java, "
               "-XX:+PreserveFramePointer).";
    return problem->end == US_END_NO_UNWIND_INFO
               ? "No table describes this code, and reading it gave no answer. Install the "
                 "binary's "
                 "debug package, or rebuild it with -fasynchronous-unwind-tables."
               : "The rule for this code leads nowhere. The usual causes are assembly with wrong "
                 ".cfi directives, a switch of stacks, or a file replaced since the recording.";
}

static const char *advise_chain_end(const struct us_problem *problem)
{
    if (problem->frame_pointers > 0)
        return "This code keeps frame pointers, but the chain stops because its caller does not, "
               "as when a library calls back. Record stack dumps, as `unspool record` does.";
    if (!problem->binary || (problem->arch && problem->arch->chain.fp == US_REG_NONE))
        return "The kernel's chain stops here, and nothing shows whether callers are missing. "
               "Record stack dumps, as `unspool record` does.";
    return "The frame-pointer chain stops in this binary, and nothing shows whether callers are "
           "missing. Record stack dumps, as `unspool record` does, or rebuild this binary with "
           "-fno-omit-frame-pointer.";
}

const char *us_advice(const struct us_audit *audit, const struct us_problem *problem,
                      char buffer[US_ADVICE_SIZE])
{
    switch (problem->end) {
    case US_END_NO_STACK:
        return audit->records_stacks
                   ? "The kernel had no user stack to give, as while a process starts or exits, or "
                     "a process ended before it could be sampled. For the stacks of short "
                     "processes, raise -F or record with -a."
                   : "The recording has no call stacks. Use `unspool record`, or perf record "
                     "--call-graph dwarf.";
    case US_END_DEPTH_LIMIT:
        return "The stack is deeper than the kernel's limit for chains (sysctl "
               "kernel.perf_event_max_stack) or unspool's own. Raise the former, or record stack "
               "dumps, as `unspool record` does.";
    case US_END_CHAIN_END:
        return advise_chain_end(problem);
    case US_END_UNMAPPED:
        return audit->lost
                   ? "An address is in no known mapping, and the recorder lost records, which may "
                     "have announced it. Record with a larger buffer (-m) or a lower rate (-F)."
                   : "An address is in no known mapping, as during an exec, or in a process whose "
                     "mappings the recorder could not read.";
    case US_END_NO_BINARY:
    case US_END_WRONG_BINARY:
        return advise_binary(problem, buffer);
    case US_END_STACK_TRUNCATED:
        return advise_truncated(audit, problem, buffer);
    case US_END_UNKNOWN_REGISTER:
        return audit->by_collector ? "Unwinding needs a register that the sample lacks."
                                   : "Unwinding needs a register that the sample lacks, or that "
                                     "was saved below the stack pointer. Record all user registers "
                                     "(leave out --user-regs); " COLLECTOR
                                     "also copies what lies below.";
    case US_END_OVERLOAD:
        return or_frame_pointers(
            problem,
            "Samples came faster than they could be unwound or written, so the recorder kept "
            "only their innermost frames. Lower the rate (-F), or write to a faster place.",
            "the kernel's chain is kept.", buffer);
    default:
        return advise_tables(problem);
    }
}

const char *us_advice_on_names(const struct us_nameless_binary *binary)
{
    const struct us_mapping *mapping = binary->mapping;
    if (binary->in_kernel)
        return "The kernel's symbols are missing or hidden (sysctl kernel.kptr_restrict). Record "
               "as root, or give --kallsyms or --vmlinux of the kernel that ran.";
    if (!mapping)
        return "These addresses are in no known mapping, so nothing can name them.";
    if (mapping->region.kind == US_REGION_ANONYMOUS)
        return "This code was generated, and no map names it. `unspool record` names Java's and "
               "node's by itself. Otherwise have the runtime write a perf map or a jitdump, as "
               "`node --perf-basic-prof` and `java -XX:+DumpPerfMapAtExit` do.";
    if (!mapping->has_names)
        return "The file that ran was not found. Point --symfs at a copy of the recorded system, "
               "or --buildid-dir at its ~/.debug.";
    return "These functions have no symbols. Keep your own program unstripped. For a packaged one, "
           "install its debug package (NAME-dbgsym on Debian), or set DEBUGINFOD_URLS.";
}
