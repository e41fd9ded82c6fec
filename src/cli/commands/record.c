#include "cli/record/flags.h"
#include "cli/record/summary.h"
#include "record/system.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_STATUS_MILLISECONDS = 500, NEXT_STATUS_MILLISECONDS = 250, SIGNAL_STATUS = 128 };

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
    (void)number;
    interrupted = 1;
}

static void on_write_failure(int number)
{
    (void)number;
}

/* Handlers rather than SIG_IGN, which the command would inherit. */
static void handle(int number, void (*handler)(int), bool even_if_ignored)
{
    struct sigaction before;
    if (!sigaction(number, NULL, &before) && (even_if_ignored || before.sa_handler != SIG_IGN))
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

static void handle_signals(void)
{
    handle(SIGINT, on_interrupt, true); /* a script's background jobs start with it ignored */
    handle(SIGTERM, on_interrupt, true);
    handle(SIGHUP, on_interrupt, false);
    handle(SIGPIPE, on_write_failure, false);
    handle(SIGXFSZ, on_write_failure, false);
    handle(SIGCHLD, SIG_DFL, true); /* or the command's status is lost */
}

struct display {
    const struct us_record_options *options;
    bool live;
    uint64_t due;
    bool announced;
};

static bool keep_going(void *context, const struct us_record_status *status)
{
    struct display *display = context;
    const struct us_record_options *options = display->options;
    if (display->live && status->nanoseconds >= display->due) {
        if (!display->announced && !options->command[0] && !options->live.duration)
            cli_note("recording; press Ctrl-C to stop");
        display->announced = true;
        cli_show_record_status(options, status);
        display->due = status->nanoseconds + NEXT_STATUS_MILLISECONDS * US_MILLISECOND;
    }
    return !interrupted;
}

static int record(struct us_record_options *options, bool quiet)
{
    struct display display = {.options = options,
                              .live = !quiet && isatty(STDERR_FILENO),
                              .due = FIRST_STATUS_MILLISECONDS * US_MILLISECOND};
    options->live.warnings = cli_warnings(quiet);
    options->keep_going = keep_going;
    options->context = &display;
    handle_signals();
    struct us_record_status status;
    struct us_error error;
    bool ok = us_record(options, &status, &error);
    cli_clear_record_status();
    if (!ok) {
        int failure = cli_fail(&error);
        if (failure && status.bytes && status.samples)
            cli_note("what was written until then can be read");
        return failure;
    }
    if (!quiet)
        cli_summarize_record(options, &status);
    return WIFSIGNALED(status.wait_status) ? SIGNAL_STATUS + WTERMSIG(status.wait_status)
                                           : WEXITSTATUS(status.wait_status);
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
               "  sudo unspool record -a --off-cpu --duration 5\n",
    .options = cli_record_options,
    .runs_program = true,
    .run = run,
};
