#include "profile/threads.h"

#include <sched.h>
#include <signal.h>

enum { MOST_USEFUL_JOBS = 8 };

unsigned us_default_jobs(void)
{
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : MOST_USEFUL_JOBS;
    return count < MOST_USEFUL_JOBS ? (unsigned)count : MOST_USEFUL_JOBS;
}

bool us_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}
