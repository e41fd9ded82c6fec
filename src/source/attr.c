#include "source/attr.h"

#include "base/error.h"
#include "source/format.h"

#include <inttypes.h>
#include <stdio.h>

/* Runs of fields that struct us_attr leaves out. */
enum {
    WAKEUP_OFFSET = 48,
    WAKEUP_TO_CONFIG2_SIZE = 24,
    AUX_WATERMARK_OFFSET = 104,
    AFTER_MAX_STACK_OFFSET = 110,
};

/* A big-endian compiler fills bit fields from the top. This is its own inverse. */
static uint64_t mirror_flags(uint64_t flags)
{
    uint64_t mirrored = 0;
    for (unsigned bit = 0; bit < 64; bit++)
        mirrored |= (flags >> bit & 1) << (63 - bit);
    return mirrored;
}

/* Mirroring also reverses the one field that is two bits wide. */
static uint64_t swap_precision(uint64_t flags)
{
    uint64_t differ = (flags >> US_ATTR_PRECISE_SHIFT ^ flags >> (US_ATTR_PRECISE_SHIFT + 1)) & 1;
    return flags ^ (differ * 3) << US_ATTR_PRECISE_SHIFT;
}

struct us_attr us_attr_decode(struct us_bytes raw, bool big_endian)
{
    struct us_cursor cursor = us_cursor_over(raw, big_endian);
    struct us_attr attr = {.type = us_read_u32(&cursor)};
    us_cursor_skip(&cursor, 4);
    attr.config = us_read_u64(&cursor);
    attr.period_or_frequency = us_read_u64(&cursor);
    attr.sample_type = us_read_u64(&cursor);
    attr.read_format = us_read_u64(&cursor);
    attr.flags = us_read_u64(&cursor);
    if (big_endian)
        attr.flags = swap_precision(mirror_flags(attr.flags));
    us_cursor_skip(&cursor, WAKEUP_TO_CONFIG2_SIZE);
    attr.branch_sample_type = us_read_u64(&cursor);
    attr.user_regs_mask = us_read_u64(&cursor);
    attr.stack_size = us_read_u32(&cursor);
    attr.clock_id = (int32_t)us_read_u32(&cursor);
    attr.intr_regs_mask = us_read_u64(&cursor);
    us_cursor_skip(&cursor, 4);
    attr.max_stack = us_read_u16(&cursor);
    return attr;
}

static void copy_zero_extended(struct us_encoder *encoder, struct us_bytes raw, size_t offset,
                               size_t size)
{
    size_t held = raw.size > offset ? raw.size - offset : 0;
    if (held > size)
        held = size;
    if (held)
        us_encode_bytes(encoder, raw.data + offset, held);
    us_encode_zeros(encoder, size - held);
}

void us_attr_encode(struct us_encoder *encoder, const struct us_attr *attr, struct us_bytes raw,
                    size_t size)
{
    us_encode_u32(encoder, attr->type);
    us_encode_u32(encoder, (uint32_t)size);
    us_encode_u64(encoder, attr->config);
    us_encode_u64(encoder, attr->period_or_frequency);
    us_encode_u64(encoder, attr->sample_type);
    us_encode_u64(encoder, attr->read_format);
    us_encode_u64(encoder,
                  encoder->big_endian ? mirror_flags(swap_precision(attr->flags)) : attr->flags);
    copy_zero_extended(encoder, raw, WAKEUP_OFFSET, WAKEUP_TO_CONFIG2_SIZE);
    us_encode_u64(encoder, attr->branch_sample_type);
    us_encode_u64(encoder, attr->user_regs_mask);
    us_encode_u32(encoder, attr->stack_size);
    us_encode_u32(encoder, (uint32_t)attr->clock_id);
    us_encode_u64(encoder, attr->intr_regs_mask);
    copy_zero_extended(encoder, raw, AUX_WATERMARK_OFFSET, 4);
    us_encode_u16(encoder, attr->max_stack);
    copy_zero_extended(encoder, raw, AFTER_MAX_STACK_OFFSET, size - AFTER_MAX_STACK_OFFSET);
}

static const char *const hardware_names[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};

static const char *const software_names[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
};

static int cache_name(uint32_t config, char *name)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const accesses[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    uint32_t cache = config & 0xff, access = config >> 8 & 0xff, missed = config >> 16;
    if (cache >= US_COUNT_OF(caches) || access >= US_COUNT_OF(accesses) || missed > 1)
        return snprintf(name, US_ATTR_NAME_SIZE, "cache 0x%" PRIx32, config);
    return snprintf(name, US_ATTR_NAME_SIZE, "%s-%s", caches[cache], accesses[access][missed]);
}

static int base_name(const struct us_attr *attr, char *name)
{
    uint32_t generic = (uint32_t)attr->config; /* a hybrid CPU names the PMU in the upper half */
    if (attr->type == PERF_TYPE_HARDWARE && generic < US_COUNT_OF(hardware_names))
        return snprintf(name, US_ATTR_NAME_SIZE, "%s", hardware_names[generic]);
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config < US_COUNT_OF(software_names))
        return snprintf(name, US_ATTR_NAME_SIZE, "%s", software_names[attr->config]);
    if (attr->type == PERF_TYPE_HW_CACHE)
        return cache_name(generic, name);
    if (attr->type == PERF_TYPE_RAW)
        return snprintf(name, US_ATTR_NAME_SIZE, "raw 0x%" PRIx64, attr->config);
    if (attr->type == PERF_TYPE_TRACEPOINT)
        return snprintf(name, US_ATTR_NAME_SIZE, "tracepoint %" PRIu64, attr->config);
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return snprintf(name, US_ATTR_NAME_SIZE, "breakpoint");
    return snprintf(name, US_ATTR_NAME_SIZE, "type %" PRIu32 " config 0x%" PRIx64, attr->type,
                    attr->config);
}

void us_attr_name(const struct us_attr *attr, char name[US_ATTR_NAME_SIZE])
{
    uint64_t flags = attr->flags;
    bool restricted = flags & (US_ATTR_EXCLUDE_KERNEL | US_ATTR_EXCLUDE_USER | US_ATTR_EXCLUDE_HV);
    char *colon = name + base_name(attr, name), *end = colon + 1;
    if (restricted && !(flags & US_ATTR_EXCLUDE_KERNEL))
        *end++ = 'k';
    if (restricted && !(flags & US_ATTR_EXCLUDE_USER))
        *end++ = 'u';
    if (restricted && !(flags & US_ATTR_EXCLUDE_HV))
        *end++ = 'h';
    for (uint64_t precision = flags >> US_ATTR_PRECISE_SHIFT & 3; precision; precision--)
        *end++ = 'p';
    if (flags & US_ATTR_EXCLUDE_HOST)
        *end++ = 'G';
    *end = '\0';
    if (end > colon + 1)
        *colon = ':';
}
