#include "cli/record/summary.h"

#include "cli/cli.h"
#include "output/units.h"
#include "record/system.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { LINE_SIZE = 192, USUAL_COLUMNS = 80 };

static int status_column, status_width;

struct stacks {
    uint64_t with_user_side, broken;
};

static struct stacks count_stacks(const struct us_record_status *status)
{
    struct stacks stacks = {0};
    for (enum us_end end = US_END_ROOT; end < US_END_COUNT; end++) {
        stacks.with_user_side += status->session.ends[end];
        stacks.broken += us_end_is_broken(end) ? status->session.ends[end] : 0;
    }
    return stacks;
}

static char *format_size(char text[US_NUMBER_SIZE], uint64_t bytes)
{
    if (bytes < 1000000)
        snprintf(text, US_NUMBER_SIZE, "%.0f kB", (double)bytes / 1e3);
    else
        snprintf(text, US_NUMBER_SIZE, "%.1f MB", (double)bytes / 1e6);
    return text;
}

static char *describe(char line[LINE_SIZE], const struct us_record_options *options,
                      const struct us_record_status *status, bool brief)
{
    char time[32] = "";
    if (!brief)
        snprintf(time, sizeof time, " in %.1f s",
                 (double)status->session.nanoseconds / (double)US_SECOND);
    char whole[40] = "";
    uint64_t unwound = count_stacks(status).with_user_side;
    /* Rounded down, so that 100% means all. A frame-pointer chain cannot prove that it is whole. */
    if (unwound && !options->session.live.frame_pointers) {
        unsigned permille = (unsigned)(status->session.ends[US_END_ROOT] * 1000 / unwound);
        snprintf(whole, sizeof whole, ", %u.%u%% %swhole", permille / 10, permille % 10,
                 brief ? "" : "of stacks ");
    }
    char count[US_NUMBER_SIZE];
    char lost[US_NUMBER_SIZE + 8] = "";
    if (status->session.lost)
        snprintf(lost, sizeof lost, ", %s lost", us_format_count(count, status->session.lost));
    char size[US_NUMBER_SIZE];
    snprintf(line, LINE_SIZE, "%s sample%s%s%s, %s%s",
             us_format_count(count, status->session.samples),
             status->session.samples == 1 ? "" : "s", time, whole, format_size(size, status->bytes),
             lost);
    return line;
}

/* The cursor stays where it is, as the command may be in the middle of a line. */
static void draw_from(int column, const char *text)
{
    fprintf(stderr, "\0337\033[%dG\033[K%s\0338", column, text);
}

/* Neither a background job nor a full-screen program's recorder should draw. */
static bool terminal_is_ours(void)
{
    struct termios modes;
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && !tcgetattr(STDERR_FILENO, &modes) &&
           modes.c_lflag & ICANON;
}

void cli_show_record_status(const struct us_record_options *options,
                            const struct us_record_status *status)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int columns = window.ws_col ? window.ws_col : USUAL_COLUMNS;
    char line[LINE_SIZE];
    int length = (int)strlen(describe(line, options, status, true));
    if (length + 2 >= columns || !terminal_is_ours())
        return;
    /* At the right margin, out of the way of what the command prints. It only ever widens. */
    status_width = length > status_width ? length : status_width;
    status_column = columns - status_width - 2;
    char text[LINE_SIZE + 2];
    snprintf(text, sizeof text, "[%s]", line);
    draw_from(status_column, text);
}

void cli_clear_record_status(void)
{
    if (status_width && terminal_is_ours())
        draw_from(status_column, "");
}

static void note_gaps(const struct us_record_status *status)
{
    char count[US_NUMBER_SIZE];
    /* The summary has counted them. A few are not worth a cure. */
    if (status->session.lost * 1000 > status->session.samples)
        cli_note("the kernel lost %.1f%% of the samples; lower the rate or, for larger ring "
                 "buffers, raise -m (now %zuK) and `ulimit -l`",
                 us_percent((double)status->session.lost,
                            (double)(status->session.lost + status->session.samples)),
                 status->session.ring_size / 1024);
    if (status->session.bpf_obstacle &&
        (status->session.lost + status->session.ends[US_END_STACK_TRUNCATED]) * 1000 >
            status->session.samples)
        cli_note("the BPF collector copies whole stacks and loses fewer, but %s",
                 status->session.bpf_obstacle);
    const uint64_t *gaps = status->session.runtime_gaps;
    if (gaps[US_GAP_NO_BPF] * 100 > status->session.samples && status->session.bpf_obstacle)
        cli_note("Python's frames need the BPF collector, but %s; `unspool check` has more",
                 status->session.bpf_obstacle);
    if (gaps[US_GAP_NO_ACCESS] * 100 > status->session.samples)
        cli_note("the frames of Java and JavaScript need the right to read the process's memory; "
                 "run unspool with sudo");
    if (status->session.throttles)
        cli_note("the kernel throttled sampling %s times, which leaves gaps; lower the rate",
                 us_format_count(count, status->session.throttles));
    if (status->session.ends[US_END_OVERLOAD])
        cli_note("%s samples came too fast to unwind, and have only their innermost frames; lower "
                 "the rate",
                 us_format_count(count, status->session.ends[US_END_OVERLOAD]));
    uint64_t stackless = status->session.ends[US_END_NO_STACK];
    if (stackless * 20 > status->session.samples)
        cli_note("%.1f%% of the samples have no stack, as of processes that are shorter than a "
                 "period; raise -F, or record with -a",
                 us_percent((double)stackless, (double)status->session.samples));
    if (status->dumps)
        cli_note("%s samples hold raw stack memory, and with it any secrets; `unspool export "
                 "--format perf` makes a copy without",
                 us_format_count(count, status->dumps));
}

static void note_copies(const struct us_record_status *status)
{
    char size[US_NUMBER_SIZE];
    if (status->copied_files)
        cli_note("copied %" PRIu64 " %s (%s) into the build-id cache; see `unspool cache`",
                 status->copied_files, status->copied_files == 1 ? "binary" : "binaries",
                 format_size(size, status->copied_bytes));
}

/* " -i FILE" as a shell would need it, or nothing for the default. */
static void format_input_flag(char *flag, size_t size, const char *path)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+./:,=@";
    if (!strcmp(path, "perf.data"))
        *flag = '\0';
    else if (strchr(path, '\''))
        snprintf(flag, size, " -i FILE");
    else
        snprintf(flag, size, path[strspn(path, plain)] ? " -i '%s'" : " -i %s", path);
}

void cli_summarize_record(const struct us_record_options *options,
                          const struct us_record_status *status)
{
    char line[LINE_SIZE];
    bool piped = !strcmp(options->output, "-");
    char files[US_NUMBER_SIZE];
    snprintf(files, sizeof files, "%" PRIu64 " file%s", status->files,
             status->files == 1 ? "" : "s");
    cli_note(options->rotation.keep ? "wrote %s, out of %s (%s BPF)" : "wrote %s: %s (%s BPF)",
             piped                  ? "standard output"
             : options->rotation.on ? files
                                    : options->output,
             describe(line, options, status, false), status->session.uses_bpf ? "with" : "without");
    note_gaps(status);
    note_copies(status);
    if (status->reached_max_size)
        cli_note("the recording ended when it reached --max-size");
    if (piped)
        return;
    char input[PATH_MAX + 8];
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", options->output);
    bool in_folder = status->files > 1 && !options->rotation.keep;
    format_input_flag(input, sizeof input,
                      in_folder       ? dirname(folder)
                      : status->files ? status->last_file
                                      : options->output);
    struct stacks stacks = count_stacks(status);
    if (!status->session.samples) {
        cli_note("nothing ran for long enough to be sampled; raise -F, or add --wall to see waits");
        return;
    }
    if (stacks.broken * 100 > stacks.with_user_side)
        cli_note("to learn why some stacks are broken: unspool check%s", input);
    cli_note("next: unspool flame%s", input);
    if (options->session.live.off_cpu)
        cli_note("for the time spent blocked, add --event offcpu-time");
}
