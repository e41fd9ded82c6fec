#include "cli/record/summary.h"

#include "cli/cli.h"
#include "output/units.h"
#include "record/system.h"

#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LINE_SIZE = 160 };

static atomic_bool status_visible;

struct stacks {
    uint64_t with_user_side, broken;
};

static struct stacks count_stacks(const struct us_record_status *status)
{
    struct stacks stacks = {0};
    for (enum us_end end = US_END_ROOT; end < US_END_COUNT; end++) {
        stacks.with_user_side += status->ends[end];
        stacks.broken += us_end_is_broken(end) ? status->ends[end] : 0;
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
                      const struct us_record_status *status)
{
    char whole[32] = "";
    uint64_t unwound = count_stacks(status).with_user_side;
    /* Rounded down, so that 100% means all. A frame-pointer chain cannot prove that it is whole. */
    if (unwound && !options->live.frame_pointers) {
        unsigned permille = (unsigned)(status->ends[US_END_ROOT] * 1000 / unwound);
        snprintf(whole, sizeof whole, ", %u.%u%% of stacks whole", permille / 10, permille % 10);
    }
    char samples[US_NUMBER_SIZE];
    char size[US_NUMBER_SIZE];
    char lost[US_NUMBER_SIZE];
    snprintf(line, LINE_SIZE, "%s sample%s in %.1f s%s, %s%s%s%s",
             us_format_count(samples, status->samples), status->samples == 1 ? "" : "s",
             (double)status->nanoseconds / (double)US_SECOND, whole,
             format_size(size, status->bytes), status->lost ? ", " : "",
             status->lost ? us_format_count(lost, status->lost) : "", status->lost ? " lost" : "");
    return line;
}

void cli_show_record_status(const struct us_record_options *options,
                            const struct us_record_status *status)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    char description[LINE_SIZE];
    char line[2 * LINE_SIZE];
    snprintf(line, sizeof line, "unspool: %s; Ctrl-C stops",
             describe(description, options, status));
    /* The cursor goes back to the margin, so that the command's own output overwrites the line. */
    fprintf(stderr, "\r\033[K%.*s\r", window.ws_col ? window.ws_col - 1 : 79, line);
    status_visible = true;
}

void cli_clear_record_status(void)
{
    if (atomic_exchange(&status_visible, false))
        fputs("\033[K", stderr);
}

static void note_gaps(const struct us_record_options *options,
                      const struct us_record_status *status)
{
    char count[US_NUMBER_SIZE];
    if (status->lost)
        cli_note("%.1f%% of the samples were lost to full ring buffers; lower the rate, or give "
                 "more than -m %zuK",
                 us_percent((double)status->lost, (double)(status->lost + status->samples)),
                 status->ring_size / 1024);
    if (status->throttles)
        cli_note("the kernel throttled sampling %s times, which leaves gaps; lower the rate",
                 us_format_count(count, status->throttles));
    if (options->live.dumps_only)
        return;
    if (status->raw)
        cli_note("%s samples came too fast to unwind, and hold raw stack memory instead",
                 us_format_count(count, status->raw));
    if (status->kept_dumps)
        cli_note("%s samples hold raw stack memory, so that debug files can finish them later",
                 us_format_count(count, status->kept_dumps));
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
    cli_note("wrote %s: %s", piped ? "standard output" : options->output,
             describe(line, options, status));
    note_gaps(options, status);
    if (piped)
        return;
    char input[PATH_MAX + 8];
    format_input_flag(input, sizeof input, options->output);
    struct stacks stacks = count_stacks(status);
    if (!status->samples) {
        cli_note(
            "nothing ran for long enough to be sampled; raise -F, or add --off-cpu to see waits");
        return;
    }
    if (stacks.broken * 100 > stacks.with_user_side)
        cli_note("to learn why some stacks are broken: unspool check%s", input);
    cli_note("next: unspool flame%s", input);
    if (options->live.off_cpu)
        cli_note("for the time spent blocked, add --event offcpu-time");
}
