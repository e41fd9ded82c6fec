/* A small threaded server, with its own clients, that is slow although it hardly uses the CPU.
 * docs/recipes/lock-holder.md finds out why. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum { WORKERS = 4, REQUESTS = 100, MILLISECOND = 1000000 };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned table[256];

static void pause_for(long milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * MILLISECOND}, NULL);
}

SEPARATE static unsigned count_visit(unsigned char page)
{
    pthread_mutex_lock(&table_lock);
    unsigned visits = ++table[page];
    pthread_mutex_unlock(&table_lock);
    return visits;
}

SEPARATE static void *serve(void *connection)
{
    for (unsigned char page; read(*(int *)connection, &page, 1) == 1;) {
        unsigned visits = count_visit(page);
        if (write(*(int *)connection, &visits, sizeof visits) < 0)
            break;
    }
    return NULL;
}

SEPARATE static unsigned save_statistics(void)
{
    unsigned total = 0;
    pthread_mutex_lock(&table_lock);
    for (size_t page = 0; page < sizeof table / sizeof *table; page++)
        total += table[page];
    pause_for(40); /* stands for a slow disk */
    pthread_mutex_unlock(&table_lock);
    return total;
}

SEPARATE static void *keep_house(void *unused)
{
    while (save_statistics() < WORKERS * REQUESTS)
        pause_for(10);
    return unused;
}

SEPARATE static void *browse(void *connection)
{
    unsigned visits;
    for (int request = 0; request < REQUESTS; request++) {
        unsigned char page = (unsigned char)request;
        if (write(*(int *)connection, &page, 1) < 0 ||
            read(*(int *)connection, &visits, sizeof visits) < 0)
            exit(1);
        pause_for(2);
    }
    return NULL;
}

static pthread_t start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument))
        exit(1);
    pthread_setname_np(thread, name);
    return thread;
}

int main(void)
{
    static int connections[WORKERS][2];
    for (size_t i = 0; i < WORKERS; i++) {
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, connections[i]))
            return 1;
        start("worker", serve, &connections[i][0]);
        start("client", browse, &connections[i][1]);
    }
    pthread_join(start("housekeeper", keep_house, NULL), NULL);
    printf("served %d requests\n", WORKERS * REQUESTS);
    return 0;
}
