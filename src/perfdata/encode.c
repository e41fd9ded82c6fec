#include "perfdata/encode.h"

#include "source/layout.h"

#include <sys/mman.h>

/* Null once the encoder has failed. */
size_t us_encode_begin(struct us_encoder *encoder, uint32_t type, uint16_t misc)
{
    size_t start = encoder->bytes.count;
    us_encode_u32(encoder, type);
    us_encode_u16(encoder, misc);
    us_encode_u16(encoder, 0);
    return start;
}

void us_encode_end(struct us_encoder *encoder, size_t start)
{
    size_t used = encoder->bytes.count - start, size = us_align8(used);
    us_encode_zeros(encoder, size - used);
    encoder->failed |= size > US_RECORD_MAX;
    if (encoder->failed)
        return;
    uint16_t field = (uint16_t)size;
    field = us_load16((const uint8_t *)&field, encoder->big_endian);
    memcpy(encoder->bytes.items + start + US_RECORD_HEADER_SIZE - sizeof field, &field,
           sizeof field);
}

static void encode_if(struct us_encoder *encoder, uint64_t wanted, uint64_t value)
{
    if (wanted)
        us_encode_u64(encoder, value);
}

static void encode_pair(struct us_encoder *encoder, uint32_t first, uint32_t second)
{
    us_encode_u32(encoder, first);
    us_encode_u32(encoder, second);
}

static void encode_name(struct us_encoder *encoder, const char *name)
{
    size_t length = strlen(name);
    us_encode_bytes(encoder, name, length);
    us_encode_zeros(encoder, us_align8(length + 1) - length);
}

static uint64_t first_id(const struct us_event *event)
{
    return event->ids.count ? event->ids.items[0] : 0;
}

static void end_stamped(struct us_encoder *encoder, size_t start, const struct us_stamp *stamp,
                        uint32_t pid, uint32_t tid)
{
    const struct us_attr *attr = &stamp->event->attr;
    uint64_t type = attr->flags & US_ATTR_SAMPLE_ID_ALL ? attr->sample_type : 0;
    if (type & PERF_SAMPLE_TID)
        encode_pair(encoder, pid, tid);
    encode_if(encoder, type & PERF_SAMPLE_TIME, stamp->time);
    encode_if(encoder, type & PERF_SAMPLE_ID, first_id(stamp->event));
    encode_if(encoder, type & PERF_SAMPLE_STREAM_ID, first_id(stamp->event));
    if (type & PERF_SAMPLE_CPU)
        encode_pair(encoder, stamp->cpu, 0);
    encode_if(encoder, type & PERF_SAMPLE_IDENTIFIER, first_id(stamp->event));
    us_encode_end(encoder, start);
}

void us_encode_mmap(struct us_encoder *encoder, const struct us_stamp *stamp, uint16_t cpu_mode,
                    const struct us_mmap_fields *mmap)
{
    unsigned misc = cpu_mode | (mmap->build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0U) |
                    (mmap->executable ? 0U : PERF_RECORD_MISC_MMAP_DATA);
    size_t start = us_encode_begin(encoder, PERF_RECORD_MMAP2, (uint16_t)misc);
    encode_pair(encoder, mmap->pid, mmap->tid);
    us_encode_u64(encoder, mmap->start);
    us_encode_u64(encoder, mmap->length);
    us_encode_u64(encoder, mmap->file_offset);
    if (mmap->build_id.size) {
        us_encode_bytes(encoder, &mmap->build_id.size, 1);
        us_encode_zeros(encoder, 3);
        us_encode_bytes(encoder, mmap->build_id.bytes, US_BUILD_ID_MAX);
    } else {
        us_encode_zeros(encoder, 8);
        us_encode_u64(encoder, mmap->inode);
        us_encode_zeros(encoder, 8);
    }
    encode_pair(encoder, mmap->executable ? PROT_READ | PROT_EXEC : PROT_READ, MAP_PRIVATE);
    encode_name(encoder, mmap->path);
    end_stamped(encoder, start, stamp, mmap->pid, mmap->tid);
}

void us_encode_comm(struct us_encoder *encoder, const struct us_stamp *stamp,
                    const struct us_comm_fields *comm)
{
    size_t start =
        us_encode_begin(encoder, PERF_RECORD_COMM, comm->exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    encode_pair(encoder, comm->pid, comm->tid);
    encode_name(encoder, comm->name);
    end_stamped(encoder, start, stamp, comm->pid, comm->tid);
}

void us_encode_task(struct us_encoder *encoder, const struct us_stamp *stamp, uint32_t type,
                    const struct us_task_fields *task)
{
    size_t start =
        us_encode_begin(encoder, type, task->synthesized ? PERF_RECORD_MISC_FORK_EXEC : 0);
    encode_pair(encoder, task->pid, task->parent_pid);
    encode_pair(encoder, task->tid, task->parent_tid);
    us_encode_u64(encoder, stamp->time);
    end_stamped(encoder, start, stamp, task->pid, task->tid);
}

void us_encode_ksymbol(struct us_encoder *encoder, const struct us_stamp *stamp,
                       const struct us_ksymbol_fields *symbol)
{
    size_t start = us_encode_begin(encoder, PERF_RECORD_KSYMBOL, 0);
    us_encode_u64(encoder, symbol->address);
    us_encode_u32(encoder, symbol->length);
    us_encode_u16(encoder, PERF_RECORD_KSYMBOL_TYPE_BPF);
    us_encode_u16(encoder, symbol->removed ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0);
    encode_name(encoder, symbol->name);
    end_stamped(encoder, start, stamp, 0, 0);
}

void us_encode_lost(struct us_encoder *encoder, const struct us_stamp *stamp, uint64_t count)
{
    size_t start = us_encode_begin(encoder, PERF_RECORD_LOST, 0);
    us_encode_u64(encoder, first_id(stamp->event));
    us_encode_u64(encoder, count);
    end_stamped(encoder, start, stamp, US_NO_TASK, US_NO_TASK);
}

void us_encode_switch(struct us_encoder *encoder, const struct us_stamp *stamp, uint16_t misc,
                      uint32_t tid)
{
    end_stamped(encoder, us_encode_begin(encoder, PERF_RECORD_SWITCH, misc), stamp, US_NO_TASK,
                tid);
}

void us_encode_function(struct us_encoder *encoder, const struct us_stamp *stamp,
                        const struct us_runtime_function *function)
{
    size_t start = us_encode_begin(encoder, US_RECORD_FUNCTION, 0);
    us_encode_stored_function(encoder, function);
    us_encode_zeros(encoder, -(encoder->bytes.count - start) % 8);
    end_stamped(encoder, start, stamp, 0, 0);
}

/* Exactly `count` words, zero past the end of `words`. */
static void encode_words(struct us_encoder *encoder, struct us_words words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        us_encode_u64(encoder, us_word(words, i));
}

static void encode_counters(struct us_encoder *encoder, uint64_t format, struct us_words read)
{
    uint64_t words = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (!(format & PERF_FORMAT_GROUP))
        words |= PERF_FORMAT_ID | US_FORMAT_LOST;
    encode_words(encoder, read, read.count ? read.count : 1 + us_bit_count(format & words));
}

static void encode_raw(struct us_encoder *encoder, struct us_bytes raw)
{
    size_t size = us_align8(4 + raw.size) - 4;
    us_encode_u32(encoder, (uint32_t)size);
    us_encode_bytes(encoder, raw.data, raw.size);
    us_encode_zeros(encoder, size - raw.size);
}

static void encode_branches(struct us_encoder *encoder, uint64_t type, struct us_words branches)
{
    size_t count = branches.count / 3;
    us_encode_u64(encoder, count);
    encode_if(encoder, type & PERF_SAMPLE_BRANCH_HW_INDEX, 0);
    encode_words(encoder, branches, 3 * count);
    us_encode_zeros(encoder, type & US_BRANCH_COUNTERS ? 8 * count : 0);
}

static void encode_regs(struct us_encoder *encoder, uint64_t mask,
                        const struct us_recorded_regs *regs)
{
    us_encode_u64(encoder, regs->abi);
    encode_words(encoder, regs->values, regs->abi ? us_bit_count(mask) : 0);
}

/* perf reads the size of the room as a promise that the valid size follows, so an empty dump has
 * neither. */
static void encode_stack(struct us_encoder *encoder, struct us_bytes stack, size_t room)
{
    us_encode_u64(encoder, room);
    if (!room)
        return;
    us_encode_bytes(encoder, stack.data, stack.size);
    us_encode_zeros(encoder, room - stack.size);
    us_encode_u64(encoder, stack.size);
}

static size_t trailer_size(const struct us_trailer *trailer)
{
    size_t runtime = trailer->runtime.size ? 8 + us_align8(trailer->runtime.size) : 0;
    return trailer->present ? US_TRAILER_HEADER_SIZE + us_align8(trailer->frames.size) + runtime
                            : 0;
}

static void encode_trailer(struct us_encoder *encoder, const struct us_trailer *trailer)
{
    if (!trailer->present)
        return;
    uint8_t summary[] = {trailer->runtime.size ? US_TRAILER_RUNTIME_VERSION : US_TRAILER_VERSION,
                         (uint8_t)trailer->end,
                         (trailer->caller_missing ? US_TRAILER_CALLER_MISSING : 0) |
                             (trailer->marks_skips ? US_TRAILER_MARKS_SKIPS : 0),
                         trailer->task_word_size};
    us_encode_bytes(encoder, US_TRAILER_MAGIC, 4);
    us_encode_bytes(encoder, summary, sizeof summary);
    encode_pair(encoder, trailer->dump_needed, (uint32_t)trailer->frames.size);
    us_encode_bytes(encoder, trailer->frames.data, trailer->frames.size);
    if (!trailer->runtime.size)
        return;
    us_encode_zeros(encoder, us_align8(trailer->frames.size) - trailer->frames.size);
    us_encode_u64(encoder, trailer->runtime.size);
    us_encode_bytes(encoder, trailer->runtime.data, trailer->runtime.size);
}

static void encode_identity(struct us_encoder *encoder, const struct us_event *event,
                            const struct us_sample_fields *sample)
{
    uint64_t type = event->attr.sample_type, id = sample->id ? sample->id : first_id(event);
    encode_if(encoder, type & PERF_SAMPLE_IDENTIFIER, id);
    encode_if(encoder, type & PERF_SAMPLE_IP, sample->ip);
    if (type & PERF_SAMPLE_TID)
        encode_pair(encoder, sample->pid, sample->tid);
    encode_if(encoder, type & PERF_SAMPLE_TIME, sample->time);
    encode_if(encoder, type & PERF_SAMPLE_ADDR, sample->address);
    encode_if(encoder, type & PERF_SAMPLE_ID, id);
    encode_if(encoder, type & PERF_SAMPLE_STREAM_ID, sample->stream_id);
    if (type & PERF_SAMPLE_CPU)
        encode_pair(encoder, sample->cpu, 0);
    encode_if(encoder, type & PERF_SAMPLE_PERIOD, sample->period);
}

void us_encode_sample(struct us_encoder *encoder, const struct us_event *event, uint16_t misc,
                      const struct us_sample_fields *sample)
{
    const struct us_attr *attr = &event->attr;
    uint64_t type = attr->sample_type;
    size_t start = us_encode_begin(encoder, PERF_RECORD_SAMPLE, misc);
    encode_identity(encoder, event, sample);
    if (type & PERF_SAMPLE_READ)
        encode_counters(encoder, attr->read_format, sample->read);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        us_encode_u64(encoder, sample->chain.count);
        encode_words(encoder, sample->chain, sample->chain.count);
    }
    if (type & PERF_SAMPLE_RAW)
        encode_raw(encoder, sample->raw);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        encode_branches(encoder, attr->branch_sample_type, sample->branches);
    if (type & PERF_SAMPLE_REGS_USER)
        encode_regs(encoder, attr->user_regs_mask, &sample->user_regs);
    if (type & PERF_SAMPLE_STACK_USER)
        encode_stack(encoder, sample->stack, us_align8(sample->stack.size));
    encode_if(encoder, type & PERF_SAMPLE_WEIGHT_TYPE, sample->weight);
    encode_if(encoder, type & PERF_SAMPLE_DATA_SRC, sample->data_source);
    encode_if(encoder, type & PERF_SAMPLE_TRANSACTION, 0);
    if (type & PERF_SAMPLE_REGS_INTR)
        encode_regs(encoder, attr->intr_regs_mask, &sample->intr_regs);
    encode_if(encoder, type & PERF_SAMPLE_PHYS_ADDR, sample->physical_address);
    uint64_t unheld = PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE |
                      PERF_SAMPLE_AUX;
    us_encode_zeros(encoder, 8 * us_bit_count(type & unheld));
    encode_trailer(encoder, &sample->trailer);
    us_encode_end(encoder, start);
}

static void copy_range(struct us_encoder *encoder, const struct us_record *record, size_t from,
                       size_t to)
{
    us_encode_bytes(encoder, record->bytes.data + from, to - from);
}

static void encode_chain(struct us_encoder *encoder, const struct us_sample_edit *edit)
{
    us_encode_u64(encoder, edit->chain_count);
    if (encoder->big_endian == US_HOST_BIG_ENDIAN)
        us_encode_bytes(encoder, edit->chain, 8 * edit->chain_count);
    else
        for (size_t i = 0; i < edit->chain_count; i++)
            us_encode_u64(encoder, edit->chain[i]);
}

/* Writes as much of the dump as fits in `space`, which holds at least an empty one. */
static void encode_kept_stack(struct us_encoder *encoder, const struct us_sample_fields *sample,
                              size_t space)
{
    size_t most = space < 16 ? 0 : (space - 16) & ~(size_t)7;
    struct us_bytes stack = sample->stack;
    /* A dump that did not fill its room ends where the stack does; a spare word keeps that seen. */
    size_t room = stack.size ? us_align8(stack.size + (stack.size < sample->stack_room)) : 0;
    if (room > most)
        room = most;
    if (stack.size > room)
        stack.size = room;
    encode_stack(encoder, stack, room);
}

bool us_encode_edited_sample(struct us_encoder *encoder, const struct us_record *record,
                             uint64_t sample_type, const struct us_sample_edit *edit)
{
    struct us_sample_fields sample;
    struct us_sample_layout at;
    if (edit->chain_count > US_RECORD_MAX / 8 || !us_parse_sample_layout(record, &sample, &at))
        return false;
    size_t start = us_encode_begin(encoder, PERF_RECORD_SAMPLE, record->misc);
    copy_range(encoder, record, US_RECORD_HEADER_SIZE, at.chain);
    if (sample_type & PERF_SAMPLE_CALLCHAIN)
        encode_chain(encoder, edit);
    copy_range(encoder, record, at.after_chain, at.user_regs);
    if ((sample_type & PERF_SAMPLE_REGS_USER) && edit->keep_user_regs && sample.user_regs.present)
        copy_range(encoder, record, at.user_regs, at.stack);
    else
        encode_if(encoder, sample_type & PERF_SAMPLE_REGS_USER, PERF_SAMPLE_REGS_ABI_NONE);

    size_t lost_word = at.lacks_last_word ? 8 : 0, most = US_RECORD_MAX & ~7;
    size_t without_stack = encoder->bytes.count - start + at.end - at.after_stack + lost_word +
                           trailer_size(&edit->trailer);
    if (without_stack + (sample_type & PERF_SAMPLE_STACK_USER ? 8 : 0) > most) {
        encoder->bytes.count = start;
        return false;
    }
    if ((sample_type & PERF_SAMPLE_STACK_USER) && edit->keep_stack)
        encode_kept_stack(encoder, &sample, most - without_stack);
    else
        encode_if(encoder, sample_type & PERF_SAMPLE_STACK_USER, 0);
    copy_range(encoder, record, at.after_stack, at.end);
    us_encode_zeros(encoder, lost_word);
    encode_trailer(encoder, &edit->trailer);
    us_encode_end(encoder, start);
    return true;
}
