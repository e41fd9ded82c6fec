#include "record/bpf/stacks.h"

#include "record/bpf/state_sample.h"
#include "source/annex.h"
#include "source/format.h"
#include "source/layout.h"

/* Fills a page that could not be read. It may have been swapped out, and zeros could pass for the
 * end of a stack; this is no address on any CPU. */
enum { ABSENT_BYTE = 0xfe };

/* A struct us_wire_copy, checked against the bytes that came. */
struct copy {
    uint64_t address;
    uint32_t size, pages;
    struct us_bytes bytes, runtime;
};

struct page {
    uint8_t bytes[US_WIRE_PAGE];
};

struct us_lane {
    US_VEC(struct page) pages; /* as they were last sent, the outermost first */
    struct us_chunk *chunk;    /* holds the copy that awaits its sample; null if none does */
    struct copy copy;
    uint32_t number;
};

static void drop(struct us_chunk **chunk)
{
    if (*chunk)
        us_chunk_release(*chunk);
    *chunk = NULL;
}

static bool read_copy(struct us_bytes piece, size_t offset, struct copy *copy)
{
    struct us_cursor cursor = us_cursor_over(piece, US_HOST_BIG_ENDIAN);
    us_cursor_seek(&cursor, offset);
    copy->address = us_read_u64(&cursor);
    copy->size = us_read_u32(&cursor);
    copy->pages = us_read_u32(&cursor);
    uint32_t runtime_offset = us_read_u32(&cursor), runtime_size = us_read_u32(&cursor);
    copy->bytes = us_read_bytes(&cursor, runtime_offset);
    copy->runtime = us_read_bytes(&cursor, runtime_size);
    if (!copy->pages)
        return !cursor.failed && copy->size <= copy->bytes.size;
    return !cursor.failed && copy->pages <= copy->bytes.size * 8 &&
           copy->address % US_WIRE_PAGE + copy->size <= (uint64_t)copy->pages * US_WIRE_PAGE;
}

/* Null if it is absent. */
static const uint8_t *find_page(const struct us_lane *lane, const struct copy *copy, size_t page)
{
    bool is_absent = copy->bytes.data[page / 8] >> page % 8 & 1 || page >= lane->pages.count;
    return is_absent ? NULL : lane->pages.items[page].bytes;
}

/* Writes the copy's stack from `skipped` bytes on. */
static void write_stack(const struct us_lane *lane, const struct copy *copy, size_t skipped,
                        uint8_t *out)
{
    if (!copy->pages) {
        memcpy(out, copy->bytes.data + skipped, copy->size - skipped);
        return;
    }
    size_t first = (size_t)(copy->address % US_WIRE_PAGE);
    for (size_t at = first + skipped, end = first + copy->size, length; at < end; at += length) {
        size_t page = copy->pages - 1 - at / US_WIRE_PAGE, within = at % US_WIRE_PAGE;
        length = end - at < US_WIRE_PAGE - within ? end - at : US_WIRE_PAGE - within;
        const uint8_t *bytes = find_page(lane, copy, page);
        if (bytes)
            memcpy(out, bytes + within, length);
        else
            memset(out, ABSENT_BYTE, length);
        out += length;
    }
}

/* As late in an exec, when the registers are still those of the program that is gone. */
static bool is_all_absent(const struct us_lane *lane, const struct copy *copy)
{
    size_t end = (size_t)(copy->address % US_WIRE_PAGE) + copy->size;
    for (size_t at = 0; copy->pages && at < end; at += US_WIRE_PAGE)
        if (find_page(lane, copy, copy->pages - 1 - at / US_WIRE_PAGE))
            return false;
    return copy->pages;
}

/* A sample whose stack pointer is not in the copy stays as it is, without a dump. */
static bool attach(struct us_stacks *stacks, const struct us_lane *lane, const struct copy *copy,
                   struct us_record *record)
{
    enum { MOST_RED_ZONE = 512 };
    uint64_t sp;
    if (!us_sampled_stack_pointer(stacks->kernel, record, &sp) ||
        sp - copy->address >= copy->size || is_all_absent(lane, copy))
        return true;
    uint32_t below = (uint32_t)(sp - copy->address);
    uint32_t red_zone = below < MOST_RED_ZONE ? below : MOST_RED_ZONE;
    uint8_t *room = us_annex_attach(record, copy->runtime, red_zone, copy->size - below);
    if (!room)
        return false;
    write_stack(lane, copy, below - red_zone, room);
    drop(&stacks->handed_out);
    stacks->handed_out = record->chunk;
    return true;
}

static bool take_sample(struct us_stacks *stacks, struct us_record *record)
{
    struct us_sample_fields sample;
    struct us_label label;
    if (!us_parse_sample(record, &sample) || sample.stack_room != US_DUMP_LABEL_SIZE)
        return true;
    memcpy(&label, sample.stack.data, sizeof label);
    struct us_lane *lane =
        label.lane < stacks->lanes.count ? &stacks->lanes.items[label.lane] : NULL;
    if (!lane || !lane->chunk || lane->number != label.number)
        return true;
    bool ok = attach(stacks, lane, &lane->copy, record);
    drop(&lane->chunk);
    return ok;
}

static bool take_page(struct us_lane *lane, uint32_t number, struct us_bytes piece)
{
    if (number >= US_WIRE_MAX_PAGES || piece.size < sizeof(struct us_wire_page))
        return true;
    if (!us_vec_reserve(&lane->pages, (size_t)number + 1))
        return false;
    /* Pages that are passed over are absent, and are sent before any copy refers to them. */
    for (; lane->pages.count <= number; lane->pages.count++)
        memset(&lane->pages.items[lane->pages.count], ABSENT_BYTE, US_WIRE_PAGE);
    memcpy(&lane->pages.items[number], piece.data + offsetof(struct us_wire_page, words),
           US_WIRE_PAGE);
    return true;
}

static enum us_next unless_out_of_memory(bool ok, enum us_next next, struct us_error *error)
{
    return ok || us_fail_memory(error) ? next : US_NEXT_FAILED;
}

/* `record` has just been made, unless memory ran out. */
static enum us_next complete(struct us_stacks *stacks, const struct us_lane *lane,
                             const struct copy *copy, bool is_made, struct us_record *record,
                             struct us_error *error)
{
    if (is_made) {
        drop(&stacks->handed_out);
        stacks->handed_out = record->chunk;
    }
    return unless_out_of_memory(is_made && attach(stacks, lane, copy, record), US_NEXT_ITEM, error);
}

static enum us_next take_whole_sample(struct us_stacks *stacks, const struct us_lane *lane,
                                      struct us_bytes piece, struct us_record *record,
                                      struct us_error *error)
{
    enum { HEAD = offsetof(struct us_wire_whole_sample, copy) };
    struct copy copy;
    struct us_wire_whole_sample sample;
    if (!read_copy(piece, HEAD, &copy))
        return US_NEXT_DONE;
    memcpy(&sample, piece.data, HEAD);
    size_t chain_at = us_align8((size_t)(copy.runtime.data - piece.data) + copy.runtime.size);
    size_t entries = (size_t)sample.kernel_count + sample.user_count;
    if (entries > US_WIRE_CHAIN || chain_at + entries * sizeof(uint64_t) > piece.size)
        return US_NEXT_DONE;
    uint64_t ip = us_load64(record->bytes.data + stacks->format.ip_offset, US_HOST_BIG_ENDIAN);
    bool is_made = us_sample_of_piece(&sample, ip, piece.data + chain_at, record);
    return complete(stacks, lane, &copy, is_made, record, error);
}

static enum us_next take_moment(struct us_stacks *stacks, const struct us_lane *lane,
                                struct us_bytes piece, struct us_record *record,
                                struct us_assembled *assembled, struct us_error *error)
{
    enum { HEAD = offsetof(struct us_wire_moment, copy) };
    struct copy copy;
    struct us_wire_moment moment;
    record->event = assembled->kind == US_WIRE_WAKER ? stacks->waker_event : stacks->wait_event;
    if (!record->event || !read_copy(piece, HEAD, &copy))
        return US_NEXT_DONE;
    memcpy(&moment, piece.data, HEAD);
    assembled->waiter = moment.waiter;
    if (moment.foreign)
        memcpy(assembled->comm, moment.comm, sizeof assembled->comm - 1);
    record->time = moment.time;
    bool is_made =
        us_sample_of_state(&moment.state, moment.piece.lane / US_WIRE_LANES_PER_CPU, record);
    return complete(stacks, lane, &copy, is_made, record, error);
}

static struct us_lane *find_lane(struct us_stacks *stacks, size_t number)
{
    while (stacks->lanes.count <= number)
        if (!us_vec_push(&stacks->lanes, (struct us_lane){0}))
            return NULL;
    return &stacks->lanes.items[number];
}

static void await_sample(struct us_lane *lane, uint32_t number, struct us_bytes piece,
                         struct us_chunk *chunk)
{
    drop(&lane->chunk);
    if (!read_copy(piece, offsetof(struct us_wire_sample, copy), &lane->copy))
        return;
    lane->number = number;
    lane->chunk = chunk;
    us_chunk_retain(chunk);
}

enum us_next us_stacks_take(struct us_stacks *stacks, struct us_record *record,
                            struct us_assembled *assembled, struct us_error *error)
{
    *assembled = (struct us_assembled){.kind = US_WIRE_SAMPLE};
    if (!stacks->format.cookie || record->type != PERF_RECORD_SAMPLE)
        return US_NEXT_ITEM;
    struct us_bytes bytes = us_piece_in(&stacks->format, record);
    if (!bytes.size)
        return unless_out_of_memory(take_sample(stacks, record), US_NEXT_ITEM, error);
    struct us_wire_piece piece;
    memcpy(&piece, bytes.data, sizeof piece);
    struct us_lane *lane = find_lane(stacks, piece.lane);
    if (!lane || piece.kind == US_WIRE_STACK_PAGE)
        return unless_out_of_memory(lane && take_page(lane, piece.number, bytes), US_NEXT_DONE,
                                    error);
    if (piece.kind == US_WIRE_SAMPLE) {
        await_sample(lane, piece.number, bytes, record->chunk);
        return US_NEXT_DONE;
    }
    if (piece.kind == US_WIRE_WHOLE_SAMPLE)
        return take_whole_sample(stacks, lane, bytes, record, error);
    assembled->kind = piece.kind;
    return take_moment(stacks, lane, bytes, record, assembled, error);
}

enum us_next us_stacks_take_stash(struct us_stacks *stacks, const struct us_wire_stash *stash,
                                  struct us_record *record, struct us_error *error)
{
    struct us_assembled assembled = {.kind = US_WIRE_CHOSEN_WAIT};
    struct us_bytes piece = {(const uint8_t *)&stash->moment,
                             stash->size <= sizeof stash->moment ? stash->size : 0};
    return take_moment(stacks, &(struct us_lane){0}, piece, record, &assembled, error);
}

void us_stacks_free(struct us_stacks *stacks)
{
    for (size_t i = 0; i < stacks->lanes.count; i++) {
        drop(&stacks->lanes.items[i].chunk);
        us_vec_free(&stacks->lanes.items[i].pages);
    }
    us_vec_free(&stacks->lanes);
    drop(&stacks->handed_out);
}
