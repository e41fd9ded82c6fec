#include "record/separation.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Threads that only trade their periods go this long without a sample once in 3,000 times. */
enum { STARVED_PERIODS = 8 };

bool us_is_starved(const struct us_separation *separation, uint64_t periods, uint64_t time)
{
    return separation && periods >= STARVED_PERIODS && separation->last_exit > time;
}

static size_t find_thread(const struct us_separation *separation, uint32_t tid)
{
    size_t index = 0;
    while (index < separation->count && separation->threads[index].tid != tid)
        index++;
    return index;
}

static void remove_thread(struct us_separation *separation, size_t index)
{
    if (separation->threads[index].descriptor >= 0)
        close(separation->threads[index].descriptor);
    separation->threads[index] = separation->threads[--separation->count];
}

void us_separation_note_exit(struct us_separation *separation, uint32_t tid, uint64_t time)
{
    if (!separation)
        return;
    separation->last_exit = time;
    size_t index = find_thread(separation, tid);
    if (index < separation->count)
        remove_thread(separation, index);
}

void us_separate(struct us_separation *separation, uint32_t tid)
{
    if (find_thread(separation, tid) < separation->count || separation->count == US_MOST_SEPARATED)
        return;
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = PERF_ATTR_SIZE_VER0,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .disabled = true,
                                   .exclude_kernel = true,
                                   .exclude_hv = true};
    separation->threads[separation->count].tid = tid;
    separation->threads[separation->count++].descriptor =
        (int)syscall(SYS_perf_event_open, &attr, (int)tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

void us_separation_close(struct us_separation *separation)
{
    while (separation->count)
        remove_thread(separation, 0);
}
