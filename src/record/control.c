#include "record/control.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool parse_delay(struct us_control *control, const char *text, struct us_error *error)
{
    control->paused = strcmp(text, "0") != 0;
    if (!control->paused || !strcmp(text, "-1"))
        return true;
    uint64_t last = 0;
    for (const char *rest = text; isdigit((unsigned char)*rest);) {
        char *end;
        uint64_t milliseconds = strtoull(rest, &end, 10);
        if (milliseconds > INT_MAX || milliseconds < last)
            break;
        if (!us_vec_push(&control->toggles, milliseconds * US_MILLISECOND))
            return us_fail_memory(error);
        bool opens_range = control->toggles.count % 2;
        if (!*end && (!opens_range || control->toggles.count == 1))
            return true;
        if (*end != (opens_range ? '-' : ','))
            break;
        last = milliseconds;
        rest = end + 1;
    }
    return us_fail(error, US_ERROR_USAGE,
                   "--delay takes milliseconds, rising ranges such as 10-20,30-40, or -1; not '%s'",
                   text);
}

/* Open at both ends, a FIFO neither blocks nor hangs up as its users come and go. */
static bool open_fifo(const char *path, int *descriptor, struct us_error *error)
{
    struct stat status;
    *descriptor = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (*descriptor < 0 || fstat(*descriptor, &status))
        return us_fail_errno(error, "--control: cannot open %s", path);
    return S_ISFIFO(status.st_mode) ||
           us_fail(error, US_ERROR_USAGE, "--control: %s is no FIFO; make it with mkfifo", path);
}

static bool take_descriptor(const char *text, int *descriptor, struct us_error *error)
{
    uint64_t number;
    if (!us_parse_number(text, &number) || number > INT_MAX || fcntl((int)number, F_GETFD) < 0)
        return us_fail(error, US_ERROR_USAGE, "--control: '%s' is no open file descriptor", text);
    *descriptor = (int)number;
    return true;
}

static bool open_channel(struct us_control *control, const char *channel, struct us_error *error)
{
    control->owns_descriptors = !strncmp(channel, "fifo:", strlen("fifo:"));
    control->commands = control->answers = -1;
    if (!control->owns_descriptors && strncmp(channel, "fd:", strlen("fd:")) != 0)
        return us_fail(error, US_ERROR_USAGE,
                       "--control takes fifo:COMMANDS[,ANSWERS] or fd:N[,N], not '%s'", channel);
    char *names = strdup(strchr(channel, ':') + 1), *second = names;
    if (!names)
        return us_fail_memory(error);
    bool (*take)(const char *, int *, struct us_error *) =
        control->owns_descriptors ? open_fifo : take_descriptor;
    control->listens = take(strsep(&second, ","), &control->commands, error) &&
                       (!second || !*second || take(second, &control->answers, error));
    free(names);
    return control->listens;
}

bool us_control_open(struct us_control *control, const char *delay, const char *channel,
                     struct us_error *error)
{
    if (delay && !strcmp(delay, "-1") && !channel)
        return us_fail(error, US_ERROR_USAGE,
                       "--delay -1 waits for `enable`, so it needs --control");
    return (!delay || parse_delay(control, delay, error)) &&
           (!channel || open_channel(control, channel, error));
}

void us_control_close(struct us_control *control)
{
    if (control->owns_descriptors && control->commands >= 0)
        close(control->commands);
    if (control->owns_descriptors && control->answers >= 0)
        close(control->answers);
    us_vec_free(&control->toggles);
}

uint64_t us_control_due(const struct us_control *control)
{
    return control->toggled < control->toggles.count
               ? control->start + control->toggles.items[control->toggled]
               : UINT64_MAX;
}

static void set_paused(struct us_control *control, struct us_controlled recorder, bool paused)
{
    if (paused != control->paused)
        recorder.pause(recorder.context, paused);
    control->paused = paused;
}

static bool is_ready(int descriptor, short events)
{
    return poll(&(struct pollfd){descriptor, events, 0}, 1, 0) > 0;
}

/* perf answers whatever it is sent, with these five bytes. False after `stop`. */
static bool obey(struct us_control *control, struct us_controlled recorder, const char *command)
{
    static const char answer[] = "ack\n";
    if (!strcmp(command, "enable") || !strcmp(command, "disable"))
        set_paused(control, recorder, *command == 'd');
    if (*command && control->answers >= 0 && is_ready(control->answers, POLLOUT))
        (void)!write(control->answers, answer, sizeof answer);
    return strcmp(command, "stop") != 0;
}

bool us_control_run(struct us_control *control, struct us_controlled recorder)
{
    while (us_control_due(control) <= us_now())
        set_paused(control, recorder, control->toggled++ % 2);
    char bytes[256];
    if (!control->listens || !is_ready(control->commands, POLLIN))
        return true;
    ssize_t size = read(control->commands, bytes, sizeof bytes);
    control->listens = size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
    bool goes_on = true;
    for (ssize_t i = 0; i < size; i++) {
        if (bytes[i] && bytes[i] != '\n') {
            if (control->line_length + 1 < sizeof control->line)
                control->line[control->line_length++] = bytes[i];
            continue;
        }
        control->line[control->line_length] = '\0';
        control->line_length = 0;
        goes_on &= obey(control, recorder, control->line);
    }
    if (!goes_on)
        atomic_store(&control->told_to_stop, true);
    return goes_on;
}
