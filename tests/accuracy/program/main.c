#include "marks.h"
#include "program.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

volatile long sink;

long opaque(long value)
{
    return value + (sink & 0);
}

void fill(void *bytes, size_t size)
{
    ((volatile char *)bytes)[0] = 1;
    ((volatile char *)bytes)[size - 1] = 2;
}

static APART long count_signal(int number)
{
    static volatile long counts[2];
    return counts[number & 1] += opaque(1);
}

static void on_plain_signal(int number)
{
    count_signal(number);
}

static void on_signal_with_info(int number, siginfo_t *info, void *context)
{
    static volatile long last;
    char scratch[40];
    fill(scratch, sizeof scratch);
    last = count_signal(number) + info->si_signo + (context != NULL);
    (void)last;
}

/* The stepper sends SIGUSR1 to the main line and SIGUSR2 to a handler. */
static APART void install_handlers(int plain, int with_info)
{
    struct sigaction action = {.sa_handler = on_plain_signal, .sa_flags = SA_NODEFER};
    sigaction(plain, &action, NULL);
    action.sa_sigaction = on_signal_with_info;
    action.sa_flags |= SA_SIGINFO;
    sigaction(with_info, &action, NULL);
}

static void finish(void)
{
    close(MARK_STOP);
}

int main(int argc, char **argv)
{
    (void)argv;
    close(MARK_START);
    run_frames(argc);
    run_branches(argc);
    run_library(argc);

    install_handlers(SIGUSR1, SIGUSR2);
    raise(SIGUSR1);
    close(MARK_INTERRUPT);
    run_frames(argc + 1);
    close(MARK_QUIET);
    install_handlers(SIGUSR2, SIGUSR1);
    close(MARK_INTERRUPT);
    run_branches(argc + 1);
    close(MARK_QUIET);

    /* If main could not return, Clang for ARM would not save its return address. */
    if (atexit(finish))
        return EXIT_FAILURE;
    exit(EXIT_SUCCESS);
}
