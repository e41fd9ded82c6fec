#include "record/off_cpu.h"

#include "source/format.h"

struct us_wait {
    struct us_record sample; /* its chunk is null while the thread is not waiting */
    uint8_t *bytes;
    bool switched_out;
};

static void drop(struct us_chunk **chunk)
{
    if (*chunk)
        us_chunk_release(*chunk);
    *chunk = NULL;
}

/* Kernel threads sleep nearly all the time, and a thread that has exited never comes back. */
static bool has_user_side(const struct us_record *record)
{
    struct us_sample_fields sample;
    if (!us_parse_sample(record, &sample))
        return false;
    for (size_t i = 0; i < sample.chain.count; i++)
        if (us_word(sample.chain, i) == (uint64_t)PERF_CONTEXT_USER)
            return true;
    return sample.stack.size != 0;
}

static struct us_wait *find_wait(struct us_off_cpu *off_cpu, uint32_t tid)
{
    uint32_t index = us_map_get(&off_cpu->wait_by_tid, tid, 0);
    return index == US_NONE ? NULL : &off_cpu->waits.items[index];
}

static bool begin_wait(struct us_off_cpu *off_cpu, const struct us_record *record)
{
    uint32_t *index = us_map_at(&off_cpu->wait_by_tid, record->tid, 0);
    if (!index)
        return false;
    if (*index == US_NONE) {
        if (!us_vec_push(&off_cpu->waits, (struct us_wait){0}))
            return false;
        *index = (uint32_t)off_cpu->waits.count - 1;
    }
    struct us_wait *wait = &off_cpu->waits.items[*index];
    drop(&wait->sample.chunk);
    /* A copy, since one long wait would otherwise pin a whole chunk. */
    *wait = (struct us_wait){.sample = *record};
    wait->sample.chunk = us_chunk_create(record->bytes.size, &wait->bytes);
    if (!wait->sample.chunk)
        return false;
    wait->sample.bytes.data = memcpy(wait->bytes, record->bytes.data, record->bytes.size);
    return true;
}

static void store_after(struct us_wait *wait, uint64_t earlier_fields, uint64_t value)
{
    size_t words =
        (size_t)__builtin_popcountll(wait->sample.event->attr.sample_type & earlier_fields);
    memcpy(wait->bytes + US_RECORD_HEADER_SIZE + 8 * words, &value, sizeof value);
}

static bool end_wait(struct us_off_cpu *off_cpu, struct us_wait *wait, uint64_t time,
                     struct us_record *record)
{
    if (!wait->sample.chunk || time <= wait->sample.time) {
        drop(&wait->sample.chunk);
        return false;
    }
    uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    store_after(wait, before_time, time);
    store_after(wait, before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU, time - wait->sample.time);
    *record = wait->sample;
    record->time = time;
    drop(&off_cpu->handed_out);
    off_cpu->handed_out = wait->sample.chunk;
    wait->sample.chunk = NULL;
    return true;
}

static bool follow_switch(struct us_off_cpu *off_cpu, struct us_record *record)
{
    /* The thread's own ids open the sample id, after the other thread's in a CPU-wide record. */
    struct us_cursor cursor = us_cursor_over(record->bytes, US_HOST_BIG_ENDIAN);
    us_cursor_skip(&cursor, US_RECORD_HEADER_SIZE + (record->type == PERF_RECORD_SWITCH ? 4 : 12));
    struct us_wait *wait = find_wait(off_cpu, us_read_u32(&cursor));
    if (!wait)
        return false;
    if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        return end_wait(off_cpu, wait, record->time, record);
    /* A preempted thread is not blocked; leaving twice means that records were lost between. */
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT || wait->switched_out)
        drop(&wait->sample.chunk);
    wait->switched_out = true;
    return false;
}

enum us_next us_off_cpu_filter(struct us_off_cpu *off_cpu, struct us_record *record,
                               struct us_error *error)
{
    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        return follow_switch(off_cpu, record) ? US_NEXT_ITEM : US_NEXT_DONE;
    if (record->type != PERF_RECORD_SAMPLE || record->event != off_cpu->event)
        return US_NEXT_ITEM;
    if (!has_user_side(record) || begin_wait(off_cpu, record))
        return US_NEXT_DONE;
    us_fail_memory(error);
    return US_NEXT_FAILED;
}

bool us_off_cpu_flush(struct us_off_cpu *off_cpu, uint64_t time, struct us_record *record)
{
    while (off_cpu->flushed < off_cpu->waits.count)
        if (end_wait(off_cpu, &off_cpu->waits.items[off_cpu->flushed++], time, record))
            return true;
    return false;
}

void us_off_cpu_free(struct us_off_cpu *off_cpu)
{
    for (size_t i = 0; i < off_cpu->waits.count; i++)
        drop(&off_cpu->waits.items[i].sample.chunk);
    drop(&off_cpu->handed_out);
    us_vec_free(&off_cpu->waits);
    us_map_free(&off_cpu->wait_by_tid);
}
