#include "cli/record/flags.h"

#include "cli/record/quantity.h"
#include "record/ring_sizes.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_ZSTD_LEVEL = 22 };

const struct cli_option cli_record_options[] = {
    {"output", 'o', "FILE", "where to write (default perf.data; - is standard output)"},
    {"freq", 'F', "HZ", "samples a second (default 999), or max"},
    CLI_SAMPLING_OPTIONS,
    {"filter", 0, "EXPRESSION", "keep only such hits of the tracepoint before it"},
    {"all-user", 0, NULL, "sample user mode only"},
    {"all-kernel", 0, NULL, "sample the kernel only"},
    {"data", 'd', NULL, "record the data address of each sample"},
    {"clockid", 'k', "CLOCK", "time samples by this clock (default monotonic)"},
    {"no-inherit", 'i', NULL, "leave out descendants and new threads"},
    {"delay", 'D', "MS", "start sampling this late; or ranges (10-20,30-40); -1 awaits --control"},
    {"control", 0, "CHANNEL", "take enable, disable and stop from fifo:PATH[,ACK] or fd:N[,ACK]"},
    {"wall", 0, NULL, "record all of each thread's time: running, preempted and blocked"},
    {"no-wakers", 0, NULL, "with --wall, do not record who ends each wait"},
    {"off-cpu", 0, NULL, "also record the time that threads spend blocked"},
    {"no-bpf", 0, NULL, "take the kernel's stack dumps even where the BPF collector is allowed"},
    {"no-unwind", 0, NULL, "keep the raw stack dumps, to unwind when the file is read"},
    {"keep-dumps", 0, NULL, "keep the stack memory of samples that could not be unwound"},
    {"user-regs", 0, "[=LIST]", "keep user registers in the samples"},
    {"intr-regs", 'I', "[=LIST]", "keep the registers at the interrupt"},
    {"compression-level", 'z', "[=LEVEL]", "compress with zstd (default level 1)"},
    {"switch-output", 0, "[WHEN]",
     "start a new file after a time (10m) or a size (50M), or on SIGUSR2 (signal)"},
    {"switch-max-files", 0, "N", "delete all but the last N of those files"},
    {"max-size", 0, "SIZE", "stop at this size; of several files, delete the oldest instead"},
    {"keep", 0, "TIME", "hold only the last TIME in memory, and write it on SIGUSR2"},
    {"buildid-dir", 0, "DIR", "where sampled binaries are copied to (default ~/.debug)"},
    {"no-buildid-cache", 'N', NULL, "copy no binaries"},
    {"quiet", 'q', NULL, "no status line, no warnings and no summary"},
    {0},
};

/* Joins every value of a flag with commas. False when memory runs out. */
static bool join_values(const struct cli_call *call, const char *name, struct us_arena *lists,
                        const char **joined)
{
    for (size_t i = 0; i < call->flag_count; i++) {
        const char *value = call->flags[i].value;
        if (strcmp(call->flags[i].name, name) != 0)
            continue;
        size_t size = (*joined ? strlen(*joined) : 0) + strlen(value) + 2;
        char *longer = us_arena_alloc(lists, size);
        if (!longer)
            return false;
        snprintf(longer, size, "%s%s%s", *joined ? *joined : "", *joined ? "," : "", value);
        *joined = longer;
    }
    return true;
}

/* As in perf, a filter goes with the event before it. False when memory runs out. */
static bool read_filters(const struct cli_call *call, struct us_arena *lists,
                         struct us_live_options *live)
{
    struct us_event_filter *filters =
        us_arena_alloc(lists, (call->flag_count + 1) * sizeof *filters);
    size_t length = 0;
    for (size_t i = 0; filters && i < call->flag_count; i++) {
        if (!strcmp(call->flags[i].name, "event"))
            length += (length != 0) + strlen(call->flags[i].value);
        else if (!strcmp(call->flags[i].name, "filter"))
            filters[live->filter_count++] = (struct us_event_filter){length, call->flags[i].value};
    }
    live->filters = filters;
    return filters != NULL;
}

static int read_call_graph(const struct cli_call *call, struct us_live_options *live)
{
    const char *mode = cli_flag(call, "call-graph");
    live->frame_pointers = mode ? !strcmp(mode, "fp") : cli_flag(call, "frame-pointers") != NULL;
    if (!mode || live->frame_pointers || !strcmp(mode, "dwarf"))
        return CLI_DONE;
    uint64_t size;
    if (strncmp(mode, "dwarf,", 6) != 0 || !us_parse_number(mode + 6, &size) || !size ||
        size > US_MAX_DUMP_SIZE)
        return cli_usage_error(call,
                               "--call-graph takes fp, dwarf or dwarf,BYTES up to %d, not '%s'",
                               US_MAX_DUMP_SIZE, mode);
    live->dump_size = (uint32_t)size;
    return CLI_DONE;
}

static int read_ring_size(const struct cli_call *call, struct us_live_options *live)
{
    static const char units[] = "BKMG";
    const char *text = cli_flag(call, "mmap-pages");
    if (!text)
        return CLI_DONE;
    char *end;
    uint64_t count = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    uint64_t scale = unit ? UINT64_C(1) << 10 * (unit - units) : (uint64_t)sysconf(_SC_PAGESIZE);
    if (!isdigit((unsigned char)*text) || end[unit != NULL] || !count ||
        count > US_MAX_RING_SIZE / scale)
        return cli_usage_error(call, "-m takes a number of pages, or a size up to 1G, not '%s'",
                               text);
    live->ring_size = (size_t)(count * scale);
    return CLI_DONE;
}

static bool read_rate(const struct cli_call *call, struct us_live_options *live)
{
    const char *frequency = cli_flag(call, "freq");
    if (frequency && !strcmp(frequency, "max"))
        live->frequency = US_HIGHEST_FREQUENCY;
    else if (!cli_flag_number(call, "freq", 1, INT32_MAX, &live->frequency))
        return false;
    return cli_flag_number(call, "count", 1, INT64_MAX, &live->period);
}

int cli_read_sampling_flags(const struct cli_call *call, struct us_arena *lists,
                            struct us_live_session_options *options)
{
    *options = (struct us_live_session_options){
        .live = {.all_cpus = cli_flag(call, "all-cpus"),
                 .no_inherit = cli_flag(call, "no-inherit"),
                 .off_cpu = cli_flag(call, "off-cpu"),
                 .wall = cli_flag(call, "wall"),
                 .no_wakers = cli_flag(call, "no-wakers"),
                 .all_user = cli_flag(call, "all-user"),
                 .all_kernel = cli_flag(call, "all-kernel"),
                 .data_addresses = cli_flag(call, "data"),
                 .clock = cli_flag(call, "clockid"),
                 .delay = cli_flag(call, "delay"),
                 .control = cli_flag(call, "control"),
                 .dumps_only = cli_flag(call, "no-unwind"),
                 .no_bpf = cli_flag(call, "no-bpf"),
                 .keep_dumps = cli_flag(call, "keep-dumps"),
                 .user_regs = cli_flag(call, "user-regs"),
                 .intr_regs = cli_flag(call, "intr-regs"),
                 .warnings = cli_warnings(cli_flag(call, "quiet"))},
        .command = (const char *const *)call->operands,
        .buildid_dir = cli_flag(call, "buildid-dir"),
        .owns_process = true,
    };
    struct us_live_options *live = &options->live;
    if (!join_values(call, "event", lists, &live->events) || !read_filters(call, lists, live) ||
        !join_values(call, "pid", lists, &live->pids) ||
        !join_values(call, "tid", lists, &live->tids) ||
        !join_values(call, "cpu", lists, &live->cpus) ||
        !join_values(call, "cgroup", lists, &live->cgroups)) {
        cli_note("out of memory");
        return CLI_FAILED;
    }
    if (!read_rate(call, live) || read_call_graph(call, live) || read_ring_size(call, live))
        return CLI_USAGE;
    return cli_flag_time(call, "duration", &live->duration) ? CLI_DONE : CLI_USAGE;
}

static bool read_compression(const struct cli_call *call, struct us_record_options *options)
{
    const char *compression = cli_flag(call, "compression-level");
    uint64_t level = compression != NULL;
    if (compression && *compression &&
        !cli_flag_number(call, "compression-level", 0, MAX_ZSTD_LEVEL, &level))
        return false;
    options->zstd_level = (int)level;
    return true;
}

/* A list of any of "signal", a time and a size. */
static bool read_switch_output(const char *list, struct us_rotation *rotation)
{
    do {
        char when[32];
        size_t length = strcspn(list, ",");
        snprintf(when, sizeof when, "%.*s", (int)length, list);
        if (length >= sizeof when ||
            (strcmp(when, "signal") != 0 && !cli_parse_time(when, &rotation->nanoseconds) &&
             !cli_parse_size(when, &rotation->bytes)))
            return false;
        list += length;
    } while (*list++);
    return true;
}

static int read_rotation(const struct cli_call *call, struct us_record_options *options)
{
    struct us_rotation *rotation = &options->rotation;
    const char *when = cli_flag(call, "switch-output");
    if (when && *when && !read_switch_output(when, rotation))
        return cli_usage_error(
            call, "--switch-output takes a time (30s, 10m), a size (500K, 50M) or signal, not '%s'",
            when);
    if (!cli_flag_time(call, "keep", &rotation->keep) ||
        !cli_flag_size(call, "max-size", &options->max_bytes) ||
        !cli_flag_number(call, "switch-max-files", 1, INT32_MAX, &rotation->max_files))
        return CLI_USAGE;
    rotation->on = when || rotation->keep;
    if (rotation->max_files && !rotation->on)
        return cli_usage_error(call, "--switch-max-files needs --switch-output or --keep");
    if (rotation->keep && rotation->bytes)
        return cli_usage_error(
            call, "with --keep, --switch-output takes no size; --max-size caps the memory");
    return CLI_DONE;
}

int cli_read_record_flags(const struct cli_call *call, struct us_arena *lists,
                          struct us_record_options *options)
{
    const char *output = cli_flag(call, "output");
    *options = (struct us_record_options){
        .output = output ? output : "perf.data",
        .no_copies = cli_flag(call, "no-buildid-cache"),
    };
    if (!strcmp(options->output, "-") && isatty(STDOUT_FILENO))
        return cli_usage_error(call, "a recording is binary: give -o FILE, or pipe it on");
    if (!read_compression(call, options) || read_rotation(call, options))
        return CLI_USAGE;
    return cli_read_sampling_flags(call, lists, &options->session);
}
