/* Threads that wait in known places, and are woken from known places.
 * Usage: waiting MODE COUNT */
#include <arpa/inet.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noinline, noclone))
#endif

enum { MILLISECOND = 1000000, LONG_WAITS = 5 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2], connection[2];
static volatile unsigned sink;
static long count;
static int stuck;
static long long quick_time, slow_time;

static long long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

FUNCTION void nap(long milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * MILLISECOND}, NULL);
}

FUNCTION void compute(long milliseconds)
{
    long long end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * MILLISECOND;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 50000; i++)
            sink++;
}

FUNCTION void put(int descriptor)
{
    if (write(descriptor, "", 1) != 1)
        exit(1);
}

FUNCTION void get(int descriptor)
{
    char byte;
    if (read(descriptor, &byte, 1) != 1)
        exit(1);
}

FUNCTION void await_lock(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

FUNCTION void await_network(void)
{
    get(connection[0]);
}

FUNCTION void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

FUNCTION void answer(void)
{
    put(connection[1]);
}

FUNCTION void echo(void)
{
    for (long i = 0; i < count; i++) {
        get(there[0]);
        if (!stuck && i % (count / LONG_WAITS) == count / LONG_WAITS - 1)
            nap(20);
        put(back[1]);
    }
}

/* These two wait at the same PC and stack pointer, so only their whole stacks tell them apart. */
FUNCTION void quick_exchange(void)
{
    put(there[1]);
    get(back[0]);
    sink++;
}

FUNCTION void slow_exchange(void)
{
    put(there[1]);
    get(back[0]);
    sink--;
}

/* Answers at once, and after a sixth of a millisecond, by turns. */
FUNCTION void echo_unevenly(void)
{
    for (long i = 0; i < 2 * count; i++) {
        get(there[0]);
        for (long long end = now(CLOCK_MONOTONIC) + i % 2 * MILLISECOND / 6;
             now(CLOCK_MONOTONIC) < end;)
            sink++;
        put(back[1]);
    }
}

static void exchange_unevenly(long rounds)
{
    for (long i = 0; i < rounds; i++) {
        long long start = now(CLOCK_MONOTONIC);
        quick_exchange();
        long long middle = now(CLOCK_MONOTONIC);
        slow_exchange();
        quick_time += middle - start;
        slow_time += now(CLOCK_MONOTONIC) - middle;
    }
}

static void *exchange_twice(void *unused)
{
    exchange_unevenly(1);
    return unused;
}

static void exchange_in_brief_threads(void)
{
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, exchange_twice, NULL) || pthread_join(thread, NULL))
            exit(1);
    }
}

FUNCTION void get_stuck(void)
{
    alarm(90); /* in case nobody ends it */
    printf("%d\n", getpid());
    fflush(stdout);
    get(back[0]);
}

FUNCTION void busy(void)
{
    compute(count);
}

/* Each thread reports how long it has lived. */
struct job {
    const char *name;
    void (*run)(void);
    pthread_t thread;
    long long start;
};

FUNCTION void *run_job(void *context)
{
    struct job *job = context;
    pthread_setname_np(pthread_self(), job->name);
    job->run();
    printf("%s %lld\n", job->name, now(CLOCK_MONOTONIC) - job->start);
    return NULL;
}

static void start(struct job *job)
{
    job->start = now(CLOCK_MONOTONIC);
    if (pthread_create(&job->thread, NULL, run_job, job))
        exit(1);
}

static void connect_on_loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    connection[0] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (struct sockaddr *)&address, &size) ||
        connect(connection[0], (struct sockaddr *)&address, size))
        exit(1);
    connection[1] = accept(listener, NULL, NULL);
}

static void keep_to_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

int main(int words, char **arguments)
{
    struct job jobs[2] = {0};
    if (words < 3 || pipe(there) || pipe(back))
        return 2;
    count = strtol(arguments[2], NULL, 10);
    stuck = !strcmp(arguments[1], "stuck");
    if (!strcmp(arguments[1], "blocked")) { /* for COUNT milliseconds, after a line of output */
        jobs[0] = (struct job){.name = "locked", .run = await_lock};
        jobs[1] = (struct job){.name = "listening", .run = await_network};
        connect_on_loopback();
        pthread_mutex_lock(&lock);
        start(&jobs[0]);
        start(&jobs[1]);
        puts("ready");
        fflush(stdout);
        nap(count);
        release_lock();
        answer();
    } else if (!strcmp(arguments[1], "crowded")) { /* each computes for COUNT milliseconds */
        jobs[0] = (struct job){.name = "first", .run = busy};
        jobs[1] = (struct job){.name = "second", .run = busy};
        keep_to_one_cpu();
        start(&jobs[0]);
        start(&jobs[1]);
    } else if (!strcmp(arguments[1], "exchange") || /* COUNT times, of which five are slow */
               !strcmp(arguments[1], "stuck")) {    /* none is slow, and then it waits for good */
        jobs[0] = (struct job){.name = "echo", .run = echo};
        keep_to_one_cpu();
        start(&jobs[0]);
        for (long i = 0; i < count; i++)
            (i % (count / LONG_WAITS) == count / LONG_WAITS - 1 ? slow_exchange : quick_exchange)();
        if (stuck)
            get_stuck();
    } else if (!strcmp(arguments[1], "uneven") || /* prints the time of each kind */
               !strcmp(arguments[1], "brief")) {  /* the same, with a thread for each round */
        jobs[0] = (struct job){.name = "echo", .run = echo_unevenly};
        keep_to_one_cpu();
        start(&jobs[0]);
        if (!strcmp(arguments[1], "brief"))
            exchange_in_brief_threads();
        else
            exchange_unevenly(count);
        printf("%lld %lld\n", quick_time, slow_time);
    } else {
        return 2;
    }
    for (size_t i = 0; i < 2 && jobs[i].run; i++)
        pthread_join(jobs[i].thread, NULL);
    return 0;
}
