#include "cli/messages.h"

#include "cli/cli.h"
#include "output/escape.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

enum { MESSAGE_SIZE = 2048, FIRST_PROGRESS_MS = 500, NEXT_PROGRESS_MS = 100 };

static atomic_bool progress_visible;

void cli_clear_progress(void)
{
    if (atomic_exchange(&progress_visible, false))
        fputs("\r\033[K", stderr);
}

void cli_show_progress(void *context, uint64_t bytes, uint64_t total)
{
    (void)context;
    static int64_t due;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
    int64_t now = (int64_t)clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
    if (!due)
        due = now + FIRST_PROGRESS_MS;
    if (now < due)
        return;
    due = now + NEXT_PROGRESS_MS;
    progress_visible = true;
    if (total && bytes <= total)
        fprintf(stderr, "\r\033[Kunspool: read %.0f%% of %.0f MB",
                100 * (double)bytes / (double)total, (double)total / 1e6);
    else
        fprintf(stderr, "\r\033[Kunspool: read %.0f MB", (double)bytes / 1e6);
}

void cli_note(const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct us_sink line;
    us_sink_open_memory(&line);
    us_put_text(&line, message);
    us_put_char(&line, '\0');
    cli_clear_progress();
    fprintf(stderr, "unspool: %s\n", line.system_error ? "out of memory" : line.buffer);
    us_sink_discard(&line);
}

int cli_usage_error(const struct cli_call *call, const char *format, ...)
{
    char message[MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    cli_note("%s; see `unspool %s --help`", message, call->command->name);
    return CLI_USAGE;
}

int cli_fail(const struct us_error *error)
{
    cli_clear_progress();
    if (error->status == US_ERROR_SYSTEM && error->system_error == EPIPE)
        return CLI_DONE;
    cli_note("%s", error->message);
    return error->status == US_ERROR_USAGE ? CLI_USAGE : CLI_FAILED;
}

static void print_warning(void *context, const char *message)
{
    (void)context;
    cli_note("warning: %s", message);
}

struct us_warnings cli_warnings(bool quiet)
{
    return (struct us_warnings){.emit = quiet ? NULL : print_warning};
}
