#include "cli/record/stop.h"

#include <signal.h>
#include <sys/wait.h>

enum { SIGNAL_STATUS = 128 };

static volatile sig_atomic_t interrupted, requested;

static void on_interrupt(int number)
{
    (void)number;
    interrupted = 1;
}

static void on_request(int number)
{
    (void)number;
    requested = 1;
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

void cli_catch_stop_signals(void)
{
    handle(SIGINT, on_interrupt, true); /* a script's background jobs start with it ignored */
    handle(SIGTERM, on_interrupt, true);
    handle(SIGHUP, on_interrupt, false);
    handle(SIGUSR2, on_request, true);
    handle(SIGPIPE, on_write_failure, false);
    handle(SIGXFSZ, on_write_failure, false);
    handle(SIGCHLD, SIG_DFL, true); /* or the command's status is lost */
}

bool cli_told_to_stop(void)
{
    return interrupted;
}

bool cli_take_request(void)
{
    if (!requested)
        return false;
    requested = 0;
    return true;
}

int cli_status_of_command(int wait_status)
{
    return WIFSIGNALED(wait_status) ? SIGNAL_STATUS + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}
