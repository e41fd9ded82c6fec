/* What the running kernel says about itself in /proc and /sys. */
#ifndef US_RECORD_SYSTEM_H
#define US_RECORD_SYSTEM_H

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

enum { US_MAX_CPUS = 8192 };

struct us_cpu_set {
    uint64_t bits[US_MAX_CPUS / 64];
};

static inline bool us_cpu_set_has(const struct us_cpu_set *set, unsigned cpu)
{
    return cpu < US_MAX_CPUS && (set->bits[cpu / 64] >> cpu % 64 & 1);
}

/* Parses "0-3,8" into bits of `words`, which it clears first. False for anything else, or for a
 * number that does not fit. */
bool us_parse_ranges(const char *text, uint64_t *words, size_t word_count);

static inline bool us_parse_cpus(const char *text, struct us_cpu_set *set)
{
    return us_parse_ranges(text, set->bits, US_COUNT_OF(set->bits));
}

/* Decimal, or hex after 0x, and nothing else. */
bool us_parse_number(const char *text, uint64_t *value);

/* These take the path as a format. On failure errno says why. */

/* The whole file with a NUL after it, for the caller to free. `size` may be null. */
char *us_system_file(size_t *size, const char *format, ...) US_PRINTF(2);
/* The same without its last newline; false when it does not fit. */
bool us_system_text(char *text, size_t size, const char *format, ...) US_PRINTF(3);

/* A number from /proc/sys/kernel. */
long long us_kernel_setting(const char *name, long long otherwise);

/* Where a file system of this type is mounted, with this option unless that is null. */
bool us_find_mount(const char *type, const char *option, char *path, size_t size);

struct us_task_ids {
    uint32_t *items;
    size_t count, capacity;
};

/* These append. A process that is gone has no threads. False when memory runs out. */
bool us_list_processes(struct us_task_ids *pids);
bool us_list_threads(uint32_t pid, struct us_task_ids *tids);

/* The number on a line of /proc/TID/status, such as "Tgid". */
bool us_task_status(uint32_t tid, const char *field, int base, uint64_t *value);

/* CLOCK_MONOTONIC in nanoseconds, which is the clock of the records. */
uint64_t us_now(void);

#define US_MILLISECOND UINT64_C(1000000)
#define US_SECOND UINT64_C(1000000000)

#endif
