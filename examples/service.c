/* A stand-in for a server, for the recipes: it answers as many requests as its argument says, logs
 * each, saves its state now and then, and stalls once to rebuild an index. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FUNCTION static __attribute__((noinline))

enum { PARSE_STEPS = 50000, RENDER_STEPS = 100000, INDEX_STEPS = 150000000 };
enum { SAVE_EVERY = 100, STALL_AT = 3000 };

static volatile unsigned state = 1;
static char snapshot[1 << 16];
static size_t written;

#define WORK(steps)                                                                                \
    do {                                                                                           \
        unsigned x = state;                                                                        \
        for (int i = 0; i < (steps); i++)                                                          \
            x = x * 1664525 + (x >> 13);                                                           \
        state = x + 1;                                                                             \
    } while (0)

FUNCTION void emit(const char *bytes, size_t size)
{
    if (write(STDOUT_FILENO, bytes, size) < 0)
        exit(1);
    written += size;
}

FUNCTION void parse_request(void)
{
    WORK(PARSE_STEPS);
}

FUNCTION void render_reply(void)
{
    WORK(RENDER_STEPS);
}

FUNCTION void rebuild_index(void)
{
    WORK(INDEX_STEPS);
}

FUNCTION void log_request(int number)
{
    char line[32];
    emit(line, (size_t)snprintf(line, sizeof line, "request %07d\n", number));
}

FUNCTION void save_state(void)
{
    emit(snapshot, sizeof snapshot);
    snapshot[0]++;
}

int main(int count, char **arguments)
{
    long requests = count > 1 ? strtol(arguments[1], NULL, 10) : 1000;
    for (int number = 1; number <= requests; number++) {
        parse_request();
        render_reply();
        log_request(number);
        if (number % SAVE_EVERY == 0)
            save_state();
        if (number == STALL_AT)
            rebuild_index();
    }
    return !written;
}
