#include "sys/threads.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

enum { MOST_USEFUL_JOBS = 8 };

unsigned us_default_jobs(void)
{
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : MOST_USEFUL_JOBS;
    return count < MOST_USEFUL_JOBS ? (unsigned)count : MOST_USEFUL_JOBS;
}

bool us_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                     struct us_error *error)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS); /* a mapped file may shrink, and the host may be ready for that */
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int cause = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return !cause || (error && us_fail_errno(error, "cannot start a thread"));
}
