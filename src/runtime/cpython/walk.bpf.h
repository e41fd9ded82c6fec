/* For the BPF collector: walks the current thread's Python frames. See capture.h for the result. */
#ifndef US_RUNTIME_CPYTHON_WALK_BPF_H
#define US_RUNTIME_CPYTHON_WALK_BPF_H

#include "runtime/plan_key.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define PYTHON_LOOP(count, step, context) bpf_loop(count, step, context, 0)
#include "runtime/cpython/walk.h"

/* A sample may be lost or left out, so what names its code is sent again about once a second. */
enum { PYTHON_SEEN_SLOTS = 8192, PYTHON_EPOCH_SHIFT = 30 };

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, US_PYTHON_MOST_PROCESSES);
    __type(key, struct us_plan_key);
    __type(value, struct us_python_plan);
} python_plans SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct python_walk);
} python_walks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PYTHON_SEEN_SLOTS);
    __type(key, uint32_t);
    __type(value, uint64_t);
} python_seen SEC(".maps");

PYTHON_INLINE bool python_fetch(struct python_reader *reader, void *to, uint64_t size,
                                uint64_t address)
{
    return !bpf_probe_read_user(to, size, (void *)address);
}

PYTHON_INLINE uint64_t *python_seen_slot(struct python_walk *walk, uint64_t key)
{
    uint32_t slot = (uint32_t)(key >> 32) % PYTHON_SEEN_SLOTS;
    return bpf_map_lookup_elem(&python_seen, &slot);
}

/* Not static, so that the kernel verifies it once for a program, however many paths lead here. */
__noinline int python_capture(uint32_t lane, uint32_t pid, uint64_t thread_pointer)
{
    struct python_walk *walk = bpf_map_lookup_elem(&python_walks, &lane);
    if (!walk)
        return 0;
    walk->thread_pointer = thread_pointer;
    walk->salt = ((uint64_t)pid << 32 | (uint32_t)(bpf_ktime_get_ns() >> PYTHON_EPOCH_SHIFT)) *
                 0xd6e8feb86659fd93U;
    python_walk_thread(walk);
    return 0;
}

/* Gives the lane's walk the plan of a process, if it has one. */
static __always_inline bool us_plan_python(uint32_t lane, const struct us_plan_key *key)
{
    const struct us_python_plan *plan = bpf_map_lookup_elem(&python_plans, key);
    struct python_walk *walk = plan ? bpf_map_lookup_elem(&python_walks, &lane) : NULL;
    return walk && !bpf_probe_read_kernel(&walk->reader.plan, sizeof *plan, plan);
}

/* After that, writes up to US_PYTHON_CAPTURE_SIZE bytes, and returns how many. */
static __always_inline uint32_t us_capture_python(uint32_t lane, uint32_t pid,
                                                  uint64_t thread_pointer, uint8_t *room)
{
    struct python_walk *walk = bpf_map_lookup_elem(&python_walks, &lane);
    if (!walk)
        return 0;
    python_capture(lane, pid, thread_pointer);
    uint64_t size = walk->size;
    PYTHON_OPAQUE(size);
    if (size > US_PYTHON_CAPTURE_SIZE)
        return 0;
    PYTHON_OPAQUE(size);
    return bpf_probe_read_kernel(room, size, walk->bytes) ? 0 : (uint32_t)size;
}

#endif
