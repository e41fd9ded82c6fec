#include "cli/signals.h"

#include "session/inputs.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_BUNDLES = 2 * US_MAX_RECORDINGS }; /* for diff */

static _Atomic(struct us_bundle *) guarded[MOST_BUNDLES];
static uintptr_t page_size;

/* A mapped file has shrunk. Zeros in place of the lost page read as damage, like any other. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    void *page = (void *)((uintptr_t)info->si_addr & ~(page_size - 1));
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void remove_bundles(void)
{
    for (size_t i = 0; i < MOST_BUNDLES; i++)
        if (guarded[i])
            us_bundle_remove_files(guarded[i]);
}

static void on_interrupt(int number)
{
    remove_bundles();
    raise(number);
}

static _Thread_local const char *volatile watched_file, *volatile watched_event;

static void put_printable(const char *text)
{
    for (; *text; text++)
        if (write(STDERR_FILENO, *text == '\n' || (*text >= ' ' && *text <= '~') ? text : "?", 1) <
            0)
            return;
}

static void on_crash(int number)
{
    if (!watched_event) {
        raise(number);
        return;
    }
    const char *const parts[] = {
        "unspool: ", watched_file, ": libtraceevent fails on the format or data of ", watched_event,
        "; leave the fields out with -F -trace, or read them with export --format jsonl\n"};
    for (size_t i = 0; i < US_COUNT_OF(parts); i++)
        put_printable(parts[i]);
    remove_bundles();
    _exit(CLI_FAILED);
}

void cli_watch_tracepoint(const struct us_recording *recording, const struct us_event *event)
{
    static const int crashes[] = {SIGSEGV, SIGFPE, SIGABRT};
    static char spare_stack[64 << 10]; /* the library parses by recursion */
    if (!watched_file) {
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
        for (size_t i = 0; i < US_COUNT_OF(crashes); i++)
            sigaction(crashes[i],
                      &(struct sigaction){.sa_handler = on_crash,
                                          .sa_flags = (int)(SA_RESETHAND | SA_ONSTACK)},
                      NULL);
    }
    watched_file = recording->name;
    watched_event = event ? event->name : NULL;
}

void cli_handle_signals(const struct cli_command *command)
{
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
    /* A program that we start would inherit these. */
    if (!command->runs_program) {
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);
    }
}

void cli_guard_bundle(struct us_bundle *bundle)
{
    static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
    size_t vacant = 0;
    while (vacant + 1 < MOST_BUNDLES && guarded[vacant])
        vacant++;
    guarded[vacant] = bundle;
    for (size_t i = 0; i < US_COUNT_OF(interrupts); i++) {
        struct sigaction action;
        if (sigaction(interrupts[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            sigaction(
                interrupts[i],
                &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND},
                NULL);
    }
}

void cli_close_bundle(void *bundle)
{
    for (size_t i = 0; i < MOST_BUNDLES; i++)
        if (guarded[i] == bundle)
            guarded[i] = NULL;
    us_bundle_close(bundle);
}
