#include "sys/patience.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_MILLISECONDS = 50 };

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static bool keep_waiting(struct us_patience patience, uint64_t since)
{
    bool keep = patience.keep_waiting(patience.context, since);
    errno = ETIMEDOUT;
    return keep;
}

int us_open_patiently(const char *path, struct us_patience patience)
{
    struct stat status;
    bool is_fifo = !stat(path, &status) && S_ISFIFO(status.st_mode);
    for (uint64_t since = now();; poll(NULL, 0, WAIT_MILLISECONDS)) {
        int descriptor = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (descriptor >= 0 || !is_fifo || errno != ENXIO || !keep_waiting(patience, since))
            return descriptor;
    }
}

/* Others may share the descriptor, so it cannot be made non-blocking. A pipe that polls as ready
 * has room for PIPE_BUF bytes. */
bool us_write_patiently(int descriptor, const void *bytes, size_t size, struct us_patience patience)
{
    const char *rest = bytes;
    for (uint64_t since = now(); size;) {
        if (poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, 0) <= 0) {
            if (!keep_waiting(patience, since))
                return false;
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, WAIT_MILLISECONDS);
            continue;
        }
        ssize_t written = write(descriptor, rest, size < PIPE_BUF ? size : PIPE_BUF);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return false;
        if (written > 0) {
            rest += written;
            size -= (size_t)written;
            since = now();
        }
    }
    return true;
}
