#include "register_log.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COMPACT_MODE = 0x400, PENDING_BRANCH = 0x3800 };

static int log_pipe[2];
static const char *dump;

void register_log_mute(void)
{
    if (!freopen("/dev/null", "r", stderr))
        abort();
}

void register_log_start(void)
{
    if (pipe2(log_pipe, O_NONBLOCK) || !freopen("/dev/null", "w", stderr) ||
        dup2(log_pipe[1], fileno(stderr)) < 0)
        abort();
}

/* An instruction that a signal pre-empts is logged and not run, so there may be several dumps. */
static const char *last_dump(const char *text)
{
    const char opening[] = {'\n', text[0], text[1], text[2], 0};
    for (const char *next; (next = strstr(text, opening));)
        text = next + 1;
    return text;
}

static int hex_digit(char c)
{
    return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* qemu's flags for MIPS follow the word "ds". */
static bool has_mips_flag(unsigned long flag)
{
    const char *flags = strstr(dump, " ds ");
    return flags && strtoul(flags + strlen(" ds "), NULL, 16) & flag;
}

void register_log_read(uint64_t numbers[LOGGED_NUMBERS])
{
    static char text[1 << 16];
    ssize_t size = read(log_pipe[0], text, sizeof text - 1);
    if (size < 3)
        abort();
    text[size] = 0;
    unsigned count = 0, digits = 0;
    uint64_t value = 0;
    dump = last_dump(text);
    for (const char *at = dump; *at && count < LOGGED_NUMBERS; at++) {
        int digit = hex_digit(*at);
        if (digit >= 0) {
            value = digits++ < 16 ? value << 4 | (unsigned)digit : value;
            continue;
        }
        if (digits >= 8)
            numbers[count++] = value;
        value = digits = 0;
    }
    numbers[0] |= has_mips_flag(COMPACT_MODE); /* as the CPU reports its PC */
}

bool register_log_in_delay_slot(void)
{
    return has_mips_flag(PENDING_BRANCH);
}
