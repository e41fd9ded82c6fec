#include "output/text/runtime_gaps.h"

static const char *advise_unsupported(enum us_language language)
{
    if (language == US_LANGUAGE_PYTHON)
        return "unspool reads 64-bit CPython 3.9 to 3.15, and this is another. From 3.12, run it "
               "with -X perf for the names of its functions.";
    if (language == US_LANGUAGE_JAVA)
        return "unspool reads HotSpot 11 to 25 on x86-64, and this is another. Run it with "
               "-XX:+PreserveFramePointer, and before it ends `jcmd PID Compiler.perfmap`.";
    return "unspool reads node 20, 22 and 24 to 26 on x86-64, in builds that export V8's "
           "internal symbols, and this is another. Run it with --perf-basic-prof "
           "--interpreted-frames-native-stack.";
}

static const char *advise_not_read(enum us_language language)
{
    if (language == US_LANGUAGE_PYTHON)
        return "Python's frames can be had only while it runs. Use `unspool record` without "
               "--no-unwind, as root or with CAP_BPF and CAP_PERFMON; or from 3.12 run Python with "
               "-X perf.";
    return "Generated code can be named only while it runs. Use `unspool record` without -g or "
           "--no-unwind; it needs no flag for the runtime.";
}

const char *us_gap_advice(enum us_language language, enum us_gap gap)
{
    switch (gap) {
    case US_GAP_UNSUPPORTED:
        return advise_unsupported(language);
    case US_GAP_NO_ACCESS:
        return "The recorder may not read this process's memory. Record as root or with "
               "CAP_SYS_PTRACE, or let `unspool record` start the program.";
    case US_GAP_NO_BPF:
        return "Python's frames change too fast to be read without the BPF collector. Record as "
               "root or with CAP_BPF and CAP_PERFMON, and without --no-bpf, -g, --call-graph or "
               "--keep-dumps. Or, from Python 3.12, run it with -X perf, which gives names but no "
               "lines.";
    case US_GAP_TOO_EARLY:
        return "These samples came in the first milliseconds of a process, before the recorder had "
               "recognised its runtime. Record for longer.";
    case US_GAP_EXITED:
        return "The process ended before these samples' code had been named. Record for longer.";
    case US_GAP_TOO_DEEP:
        return "The language's stack is deeper than the recorder keeps (see docs/limits.md).";
    case US_GAP_NO_LEAF_LINES:
        return language == US_LANGUAGE_JAVA
                   ? "The stacks are right, but the innermost method has no line, and includes "
                     "what was inlined into it. For those, run Java with "
                     "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints."
                   : "The innermost code came from V8's Maglev compiler, which does not say on "
                     "which line it is. For that, run node with --no-maglev.";
    case US_GAP_VIRTUAL_THREAD:
        return "A virtual thread that has waited leaves its outer frames in the heap until it "
               "returns to them, and they cannot be read there. The inner ones are right.";
    case US_GAP_NOT_READ:
        return advise_not_read(language);
    default:
        return "A structure was half built, moved or freed, so its frames were left out rather "
               "than guessed. A few are normal; with many, the recorder is short of CPU time, so "
               "lower the rate (-F).";
    }
}
