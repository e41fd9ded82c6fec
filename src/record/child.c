#include "record/child.h"

#include "record/system.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { GRACE_MILLISECONDS = 3000, NOT_RUN = 127 };

static ssize_t receive(int channel, void *bytes, size_t size)
{
    ssize_t got;
    do
        got = recv(channel, bytes, size, MSG_WAITALL);
    while (got < 0 && errno == EINTR);
    return got;
}

_Noreturn static void wait_and_exec(int channel, const char *const *command, bool spare_stdout)
{
    char go;
    if (receive(channel, &go, 1) == 1) {
        if (!spare_stdout || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
            execvp(command[0], (char *const *)command);
        int cause = errno;
        send(channel, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(NOT_RUN);
}

bool us_child_hold(struct us_child *child, const char *const *command, bool spare_stdout,
                   struct us_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return us_fail_errno(error, "cannot run %s", command[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        wait_and_exec(ends[1], command, spare_stdout);
    }
    if (pid < 0) {
        us_fail_errno(error, "cannot run %s", command[0]);
        close(ends[0]);
    } else {
        *child =
            (struct us_child){.program = command[0], .pid = pid, .held = true, .channel = ends[0]};
    }
    close(ends[1]);
    return pid > 0;
}

bool us_child_release(struct us_child *child, struct us_error *error)
{
    if (!child->held)
        return true;
    int cause = 0;
    if (send(child->channel, "", 1, MSG_NOSIGNAL) == 1)
        receive(child->channel, &cause, sizeof cause); /* a successful exec closes the channel */
    else
        cause = errno;
    close(child->channel);
    child->held = false;
    errno = cause;
    return !cause || us_fail_errno(error, "cannot run %s", child->program);
}

bool us_child_has_ended(struct us_child *child)
{
    /* An error means that the host program has reaped it, or ignores SIGCHLD. */
    if (child->pid && !child->ended)
        child->ended = waitpid(child->pid, &child->wait_status, WNOHANG) != 0;
    return child->ended;
}

bool us_child_await(struct us_child *child, unsigned milliseconds)
{
    uint64_t deadline = us_now() + milliseconds * US_MILLISECOND;
    while (!us_child_has_ended(child) && us_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = 2 * US_MILLISECOND}, NULL);
    return child->ended;
}

void us_child_terminate(struct us_child *child)
{
    if (!child->pid || child->terminated || us_child_has_ended(child))
        return;
    kill(child->pid, child->held ? SIGKILL : SIGTERM);
    child->terminated = true;
}

bool us_child_end(struct us_child *child)
{
    if (!child->pid)
        return true;
    us_child_terminate(child);
    if (child->held)
        close(child->channel);
    child->held = false;
    return us_child_await(child, GRACE_MILLISECONDS);
}
