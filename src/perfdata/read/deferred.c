#include "perfdata/read/deferred.h"

#include "source/layout.h"

enum { MOST_BYTES_HELD = 48 << 20, SMALLEST_COMPACTION = 1024 };

static uint64_t charge_for(const struct us_record *record)
{
    return sizeof *record + record->bytes.size;
}

/* Without a sample id, the record of a chain does not name its thread. */
static uint32_t thread_of(const struct us_record *record)
{
    return record->event->attr.flags & US_ATTR_SAMPLE_ID_ALL ? record->tid : US_NO_TASK;
}

static struct us_words read_chain(const struct us_record *record, uint64_t *cookie)
{
    struct us_cursor cursor = us_cursor_over(record->bytes, record->event->big_endian);
    us_cursor_skip(&cursor, US_RECORD_HEADER_SIZE);
    *cookie = us_read_u64(&cursor);
    struct us_words chain = us_read_words(&cursor, us_read_u64(&cursor));
    return chain.data ? chain : (struct us_words){0};
}

static bool index_chain(struct us_deferred *deferred, size_t index)
{
    const struct us_record *record = &deferred->queue.items[index];
    if (record->type != US_RECORD_DEFERRED_CHAIN)
        return true;
    uint64_t cookie;
    read_chain(record, &cookie);
    uint32_t *slot = us_map_at(&deferred->chains, thread_of(record), cookie);
    if (slot)
        *slot = (uint32_t)index;
    return slot;
}

static bool compact(struct us_deferred *deferred)
{
    struct us_record *items = deferred->queue.items;
    deferred->queue.count -= deferred->first;
    memmove(items, items + deferred->first, deferred->queue.count * sizeof *items);
    deferred->first = 0;
    us_map_free(&deferred->chains);
    deferred->chains = (struct us_map){0};
    for (size_t i = 0; i < deferred->queue.count; i++)
        if (!index_chain(deferred, i))
            return false;
    return true;
}

bool us_deferred_push(struct us_deferred *deferred, const struct us_record *record,
                      struct us_error *error)
{
    bool mostly_gone =
        deferred->first >= SMALLEST_COMPACTION && deferred->first > deferred->queue.count / 2;
    if ((mostly_gone && !compact(deferred)) || !us_vec_push(&deferred->queue, *record))
        return us_fail_memory(error);
    us_chunk_retain(record->chunk);
    deferred->bytes += charge_for(record);
    return index_chain(deferred, deferred->queue.count - 1) || us_fail_memory(error);
}

static bool awaits_chain(const struct us_record *record, struct us_sample_fields *sample)
{
    return record->type == PERF_RECORD_SAMPLE && us_parse_sample(record, sample) &&
           sample->chain.count >= 2 &&
           us_word(sample->chain, sample->chain.count - 2) == US_CONTEXT_USER_DEFERRED;
}

static const struct us_record *find_chain(const struct us_deferred *deferred,
                                          const struct us_record *record, struct us_words chain)
{
    uint32_t index =
        us_map_get(&deferred->chains, thread_of(record), us_word(chain, chain.count - 1));
    return index == US_NONE || index < deferred->first ? NULL : &deferred->queue.items[index];
}

static bool join_chains(struct us_deferred *deferred, struct us_words own, struct us_words user,
                        size_t most)
{
    own.count -= 2;
    if (own.count && us_word(own, own.count - 1) == (uint64_t)PERF_CONTEXT_USER)
        own.count--;
    if (!us_vec_reserve(&deferred->joined, (size_t)own.count + 1 + user.count))
        return false;
    uint64_t *joined = deferred->joined.items;
    size_t count = 0;
    for (size_t i = 0; i < own.count; i++)
        joined[count++] = us_word(own, i);
    if (user.count && us_word(user, 0) != (uint64_t)PERF_CONTEXT_USER)
        joined[count++] = (uint64_t)PERF_CONTEXT_USER;
    for (size_t i = 0; i < user.count; i++)
        joined[count++] = us_word(user, i);
    deferred->joined.count = count < most ? count : most;
    return true;
}

/* Replaces the bytes of `record` and its reference to a chunk. */
static bool rewrite(struct us_deferred *deferred, struct us_record *record, struct us_words own,
                    const struct us_record *arrived)
{
    uint64_t cookie;
    struct us_words user = arrived ? read_chain(arrived, &cookie) : (struct us_words){0};
    size_t most = own.count - 2 + (US_RECORD_MAX - record->bytes.size) / 8;
    if (!join_chains(deferred, own, user, most))
        return false;
    struct us_sample_edit edit = {.chain = deferred->joined.items,
                                  .chain_count = deferred->joined.count,
                                  .keep_user_regs = true,
                                  .keep_stack = true};
    struct us_encoder *encoder = &deferred->encoder;
    encoder->bytes.count = 0;
    encoder->big_endian = record->event->big_endian;
    if (!us_encode_edited_sample(encoder, record, record->event->attr.sample_type, &edit))
        return true; /* the file has changed under us, as the next to parse this will find */
    uint8_t *bytes;
    struct us_chunk *chunk = encoder->failed ? NULL : us_chunk_create(encoder->bytes.count, &bytes);
    if (!chunk)
        return false;
    memcpy(bytes, encoder->bytes.items, encoder->bytes.count);
    us_chunk_release(record->chunk);
    record->chunk = chunk;
    record->bytes = (struct us_bytes){bytes, encoder->bytes.count};
    return true;
}

enum us_next us_deferred_pop(struct us_deferred *deferred, bool last, struct us_record *record,
                             struct us_error *error)
{
    while (deferred->first < deferred->queue.count) {
        *record = deferred->queue.items[deferred->first];
        struct us_sample_fields sample;
        bool awaits = awaits_chain(record, &sample);
        const struct us_record *arrived =
            awaits ? find_chain(deferred, record, sample.chain) : NULL;
        if (awaits && !arrived && !last && deferred->bytes < MOST_BYTES_HELD)
            break;
        uint64_t charge = charge_for(record);
        if (awaits && !rewrite(deferred, record, sample.chain, arrived)) {
            us_fail_memory(error);
            return US_NEXT_FAILED;
        }
        deferred->first++;
        deferred->bytes -= charge;
        if (deferred->spent)
            us_chunk_release(deferred->spent);
        deferred->spent = record->chunk;
        if (record->type != US_RECORD_DEFERRED_CHAIN)
            return US_NEXT_ITEM;
    }
    return US_NEXT_DONE;
}

void us_deferred_free(struct us_deferred *deferred)
{
    for (size_t i = deferred->first; i < deferred->queue.count; i++)
        us_chunk_release(deferred->queue.items[i].chunk);
    if (deferred->spent)
        us_chunk_release(deferred->spent);
    us_vec_free(&deferred->queue);
    us_vec_free(&deferred->joined);
    us_map_free(&deferred->chains);
    us_encoder_free(&deferred->encoder);
}
