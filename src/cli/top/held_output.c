#include "cli/top/held_output.h"

#include "cli/cli.h"
#include "sys/file.h"
#include "sys/threads.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

/* Until the command has closed the pipe, or we are done with a command that runs on. */
static void *read_output(void *argument)
{
    enum { PATIENCE_MILLISECONDS = 50 };
    struct cli_held_output *held = argument;
    for (size_t last_reads = 0; last_reads < 3;) {
        bool is_over = atomic_load(&held->is_over);
        last_reads += is_over;
        if (poll(&(struct pollfd){held->pipe, POLLIN, 0}, 1, is_over ? 0 : PATIENCE_MILLISECONDS) <=
            0)
            continue;
        size_t at = (size_t)(held->total % sizeof held->ring);
        ssize_t size = read(held->pipe, held->ring + at, sizeof held->ring - at);
        if (size <= 0)
            break;
        held->total += (size_t)size;
    }
    return NULL;
}

bool cli_begin_holding(struct cli_held_output *held, struct us_error *error)
{
    int ends[2], nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || pipe2(ends, O_CLOEXEC) != 0) {
        us_fail_errno(error, "cannot hold the command's output");
        if (nothing >= 0)
            close(nothing);
        return false;
    }
    held->pipe = ends[0];
    held->total = 0;
    atomic_init(&held->is_over, false);
    for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++) {
        held->ours[i] = isatty(i) ? fcntl(i, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
        if (held->ours[i] >= 0)
            dup2(i == STDIN_FILENO ? nothing : ends[1], i);
    }
    close(nothing);
    close(ends[1]);
    return true;
}

bool cli_end_holding(struct cli_held_output *held, struct us_error *error)
{
    for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++)
        if (held->ours[i] >= 0) {
            dup2(held->ours[i], i);
            close(held->ours[i]);
        }
    held->is_read = us_thread_start(&held->reader, read_output, held, error);
    return held->is_read;
}

void cli_release_output(struct cli_held_output *held)
{
    atomic_store(&held->is_over, true);
    if (held->is_read)
        pthread_join(held->reader, NULL);
    close(held->pipe);
    const uint8_t *ring = (const uint8_t *)held->ring;
    size_t at = (size_t)(held->total % sizeof held->ring);
    if (held->total > sizeof held->ring)
        cli_note("only the last %zu KiB of the command's output were kept",
                 sizeof held->ring >> 10);
    if (held->total >= sizeof held->ring)
        (void)us_write_all(STDOUT_FILENO, (struct us_bytes){ring + at, sizeof held->ring - at});
    (void)us_write_all(STDOUT_FILENO, (struct us_bytes){ring, at});
}
