#include "cli/record/flags.h"
#include "cli/record/stop.h"
#include "cli/record/summary.h"
#include "record/system.h"

#include <errno.h>
#include <unistd.h>

enum { FIRST_STATUS_MILLISECONDS = 500, NEXT_STATUS_MILLISECONDS = 250 };

struct display {
    const struct us_record_options *options;
    const struct us_record_status *status;
    bool live;
    uint64_t due;
    bool announced;
};

static bool keep_going(void *context)
{
    struct display *display = context;
    const struct us_live_session_options *session = &display->options->session;
    uint64_t elapsed = display->status->session.nanoseconds;
    if (display->live && elapsed >= display->due) {
        if (!display->announced && !session->command[0] && !session->live.duration)
            cli_note("recording; press Ctrl-C to stop");
        display->announced = true;
        cli_show_record_status(display->options, display->status);
        display->due = elapsed + NEXT_STATUS_MILLISECONDS * US_MILLISECOND;
    }
    if (!display->options->rotation.on && cli_take_request())
        us_warn(&session->live.warnings,
                "SIGUSR2 starts a new file only with --switch-output or --keep");
    return !cli_told_to_stop();
}

static bool wants_new_file(void *context)
{
    (void)context;
    return cli_take_request();
}

static void announce_file(void *context, const char *path)
{
    (void)context;
    cli_clear_record_status();
    cli_note("wrote %s", path);
}

static int record(struct us_record_options *options, bool quiet)
{
    struct us_record_status status;
    struct display display = {.options = options,
                              .status = &status,
                              .live = !quiet && isatty(STDERR_FILENO),
                              .due = FIRST_STATUS_MILLISECONDS * US_MILLISECOND};
    options->session.keep_going = keep_going;
    options->session.context = &display;
    options->wants_new_file = wants_new_file;
    options->finished_file = quiet ? NULL : announce_file;
    cli_catch_stop_signals();
    struct us_error error;
    bool ok = us_record(options, &status, &error);
    cli_clear_record_status();
    if (!ok) {
        /* A view can be made again, so its reader may leave early. These samples are gone. */
        if (error.system_error == EPIPE)
            error.system_error = 0;
        int failure = cli_fail(&error);
        if (error.system_error && status.bytes && status.session.samples)
            cli_note("what was written until then can be read");
        return failure;
    }
    if (!quiet)
        cli_summarize_record(options, &status);
    return cli_status_of_command(status.session.wait_status);
}

static int run(const struct cli_call *call)
{
    struct us_arena lists = {0};
    struct us_record_options options;
    int status = cli_read_record_flags(call, &lists, &options);
    if (status == CLI_DONE)
        status = record(&options, cli_flag(call, "quiet"));
    us_arena_free(&lists);
    return status;
}

const struct cli_command cli_record_command = {
    .name = "record",
    .summary = "Sample a program, unwind its stacks at once, and write a perf.data",
    .operands = "[--] [COMMAND...]",
    .example = "  unspool record -- ./server --port 8080\n"
               "  unspool record -p 1234 --duration 10\n"
               "  sudo unspool record -a --off-cpu --duration 5\n"
               "  sudo unspool record -a -F 49 --switch-output 10m --max-size 1G\n",
    .options = cli_record_options,
    .runs_program = true,
    .run = run,
};
