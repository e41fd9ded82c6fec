#include "record/ring_sizes.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    KIB = 1024,
    SMALLEST_RING = 64 * KIB,
    USUAL_RING = 512 * KIB, /* what the kernel grants every user on each CPU */
    TRACKING_RING = 256 * KIB,
    LARGEST_RING = 64 * KIB * KIB,
    ALL_RINGS = 512 * KIB * KIB,
    SAMPLE_WITHOUT_DUMP = 512,
    BUFFERED_MILLISECONDS = 100, /* the reader may be kept off the CPU for nearly this long */
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t power_of_two_from(size_t size, uint64_t wanted, size_t limit)
{
    while (size < wanted && size < limit)
        size *= 2;
    return size;
}

uint64_t us_lockable_memory(size_t cpu_count)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return limit.rlim_cur +
           (uint64_t)us_kernel_setting("perf_event_mlock_kb", 516) * KIB * cpu_count;
}

static uint64_t locked_bytes(struct us_ring_sizes sizes, size_t cpu_count)
{
    size_t switches = sizes.keeps_time ? US_SWITCH_RING_SIZE + page_size() : 0;
    return (uint64_t)cpu_count * (sizes.samples + page_size() +
                                  (sizes.tracking ? sizes.tracking + page_size() + switches : 0));
}

struct us_ring_sizes us_first_ring_sizes(const struct us_plan *plan, size_t chosen,
                                         size_t cpu_count, uint64_t lockable)
{
    struct us_ring_sizes sizes = {
        .tracking = TRACKING_RING, .keeps_time = plan->keeps_time, .chosen = chosen != 0};
    if (chosen) {
        sizes.samples = power_of_two_from(page_size(), chosen, US_MAX_RING_SIZE);
    } else {
        uint64_t sample = SAMPLE_WITHOUT_DUMP + plan->events.items[0].attr.sample_stack_user;
        uint64_t wanted = sample * plan->samples_per_second / 1000 * BUFFERED_MILLISECONDS;
        sizes.samples = power_of_two_from(USUAL_RING, wanted, LARGEST_RING);
        uint64_t share = (uint64_t)sysconf(_SC_PHYS_PAGES) * page_size() / 32;
        uint64_t total = share < ALL_RINGS ? share : ALL_RINGS;
        while (sizes.samples > USUAL_RING && (uint64_t)sizes.samples * cpu_count > total)
            sizes.samples /= 2;
    }
    while (locked_bytes(sizes, cpu_count) > lockable && us_shrink_ring_sizes(&sizes))
        continue;
    return sizes;
}

bool us_shrink_ring_sizes(struct us_ring_sizes *sizes)
{
    if (sizes->tracking && (sizes->chosen || sizes->samples <= USUAL_RING))
        sizes->tracking = sizes->tracking > SMALLEST_RING ? SMALLEST_RING : 0;
    else if (!sizes->chosen && sizes->samples > SMALLEST_RING)
        sizes->samples /= 2;
    else
        return false;
    return true;
}

bool us_explain_ring_refusal(struct us_ring_sizes sizes, size_t cpu_count, int cause,
                             struct us_error *error)
{
    unsigned long long needed = locked_bytes(sizes, cpu_count) / KIB;
    if (cause == ENOMEM)
        us_fail(error, US_ERROR_SYSTEM,
                "the kernel has no memory for ring buffers of %llu KiB in all; give a smaller -m",
                needed);
    else
        us_fail(error, US_ERROR_SYSTEM,
                "the ring buffers need %llu KiB of locked memory, more than this user has left; "
                "%s, raise `ulimit -l`, or run `sudo sysctl kernel.perf_event_mlock_kb=%llu`",
                needed, sizes.chosen ? "give a smaller -m" : "stop other recorders",
                needed / cpu_count +
                    (unsigned long long)us_kernel_setting("perf_event_mlock_kb", 0));
    error->system_error = cause;
    return false;
}

void us_fit_to_ring(struct perf_event_attr *attr, size_t ring_size)
{
    attr->watermark = true;
    attr->wakeup_watermark = (uint32_t)(ring_size / 4);
    if (attr->sample_stack_user > ring_size / 4)
        attr->sample_stack_user = (uint32_t)(ring_size / 4);
}
