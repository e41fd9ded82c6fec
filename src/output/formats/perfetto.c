/* A trace is a sequence of packets, which refer to names, frames and stacks that earlier ones have
 * numbered from one. Those numbers are the call tree's, plus one where that counts from zero.
 * Perfetto counts samples without weighing them, so waits are slices, which have a length. */
#include "output/formats/perfetto.h"

#include "analysis/moments.h"
#include "output/escape.h"
#include "output/formats/protobuf.h"
#include "output/units.h"

/* The field numbers of Perfetto's schema, by message. */
enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK = 60,
    PACKET_PERF_SAMPLE = 66,
};
enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };
enum { DEFAULTS_PERF_SAMPLE = 12, PERF_DEFAULTS_TIMEBASE = 1, TIMEBASE_NAME = 10 };
enum {
    INTERNED_FUNCTION_NAME = 5,
    INTERNED_FRAME = 6,
    INTERNED_CALLSTACK = 7,
    INTERNED_MAPPING_PATH = 17,
    INTERNED_SOURCE_PATH = 18,
    INTERNED_MAPPING = 19,
};
enum { IID = 1, STRING_TEXT = 2, CALLSTACK_FRAME = 2, MAPPING_PATH = 7 };
enum { FRAME_NAME = 2, FRAME_MAPPING, FRAME_ADDRESS, FRAME_SOURCE_PATH, FRAME_LINE };
enum { TRACK_UUID = 1, TRACK_NAME, TRACK_PROCESS, TRACK_THREAD };
enum { TASK_PID = 1, THREAD_TID = 2, THREAD_NAME = 5, PROCESS_NAME = 6 };
enum { SAMPLE_CPU = 1, SAMPLE_PID, SAMPLE_TID, SAMPLE_CALLSTACK, SAMPLE_MODE, SAMPLE_COUNT };
enum { MODE_KERNEL = 1, MODE_USER };
enum { EVENT_TYPE = 9, EVENT_TRACK = 11, EVENT_NAME = 23, EVENT_CALLSTACK = 56 };
enum { SLICE_BEGIN = 1, SLICE_END, INSTANT };

/* In which roles a string has been written. */
enum { AS_FUNCTION = 1, AS_BINARY = 2, AS_FILE = 4 };

struct writer {
    struct us_sink *sink;
    /* Each is nested in the one before. */
    struct us_sink packet, outer, inner, text;
    struct us_moments moments;
    struct us_lanes lanes;
    uint8_t *strings_written;
    bool *sites_written, *nodes_written;
    US_VEC(uint32_t) path;
    uint64_t count; /* of the event, so far */
};

static void put_text(struct writer *writer, struct us_sink *message, unsigned field,
                     const char *text)
{
    us_put_utf8(&writer->text, text);
    us_proto_message(message, field, &writer->text);
}

/* Makes `outer` the packet's content. */
static void end_packet(struct writer *writer, unsigned field, unsigned flags)
{
    us_proto_number(&writer->packet, PACKET_SEQUENCE, 1);
    us_proto_nonzero(&writer->packet, PACKET_FLAGS, flags);
    us_proto_message(&writer->packet, field, &writer->outer);
    us_proto_message(writer->sink, TRACE_PACKET, &writer->packet);
}

static void put_defaults(struct writer *writer)
{
    put_text(writer, &writer->outer, TIMEBASE_NAME,
             writer->moments.event ? writer->moments.event->name : "");
    us_proto_message(&writer->inner, PERF_DEFAULTS_TIMEBASE, &writer->outer);
    us_proto_message(&writer->outer, DEFAULTS_PERF_SAMPLE, &writer->inner);
    end_packet(writer, PACKET_DEFAULTS, STATE_CLEARED);
}

static uint64_t track_of(uint64_t lane)
{
    return 2 * lane + 2;
}

/* Perfetto has no negative ids, and keeps zero for the idle task. */
static uint32_t task_id(uint32_t id)
{
    return id > INT32_MAX ? INT32_MAX : id;
}

static bool put_tracks(struct writer *writer)
{
    struct us_map processes = {0};
    size_t lane = 0;
    for (; lane < writer->lanes.threads.count; lane++) {
        const struct us_thread_label *thread = &writer->lanes.threads.items[lane];
        uint32_t *described = us_map_at(&processes, thread->pid, 0);
        if (!described)
            break;
        if (*described == US_NONE) {
            us_proto_number(&writer->inner, TASK_PID, task_id(thread->pid));
            put_text(writer, &writer->inner, PROCESS_NAME,
                     us_lanes_process_name(&writer->lanes, lane));
            us_proto_number(&writer->outer, TRACK_UUID, track_of(lane) + 1);
            us_proto_message(&writer->outer, TRACK_PROCESS, &writer->inner);
            end_packet(writer, PACKET_TRACK, 0);
        }
        *described = 0;
        us_proto_number(&writer->inner, TASK_PID, task_id(thread->pid));
        us_proto_number(&writer->inner, THREAD_TID, task_id(thread->tid));
        put_text(writer, &writer->inner, THREAD_NAME, thread->comm);
        us_proto_number(&writer->outer, TRACK_UUID, track_of(lane));
        us_proto_message(&writer->outer, TRACK_THREAD, &writer->inner);
        end_packet(writer, PACKET_TRACK, 0);
    }
    us_map_free(&processes);
    return lane == writer->lanes.threads.count;
}

/* True the first time. */
static bool intern_string(struct writer *writer, uint32_t string, uint8_t role, unsigned field)
{
    if (writer->strings_written[string] & role)
        return false;
    writer->strings_written[string] |= role;
    const char *text = us_calltree_text(&writer->moments.tree, string);
    us_proto_number(&writer->inner, IID, string + 1);
    /* Perfetto puts a slash before each part of a mapping's path. */
    put_text(writer, &writer->inner, STRING_TEXT, text + (role == AS_BINARY && *text == '/'));
    us_proto_message(&writer->outer, field, &writer->inner);
    return true;
}

static void intern_frame(struct writer *writer, uint32_t number)
{
    const struct us_call_site *site = &writer->moments.tree.sites.items[number];
    const struct us_call_function *function = &writer->moments.tree.functions.items[site->function];
    struct us_sink *message = &writer->inner;
    intern_string(writer, function->name, AS_FUNCTION, INTERNED_FUNCTION_NAME);
    if (site->file)
        intern_string(writer, site->file, AS_FILE, INTERNED_SOURCE_PATH);
    if (intern_string(writer, function->binary, AS_BINARY, INTERNED_MAPPING_PATH)) {
        us_proto_number(message, IID, function->binary + 1);
        us_proto_number(message, MAPPING_PATH, function->binary + 1);
        us_proto_message(&writer->outer, INTERNED_MAPPING, message);
    }
    us_proto_number(message, IID, number + 1);
    us_proto_number(message, FRAME_NAME, function->name + 1);
    us_proto_number(message, FRAME_MAPPING, function->binary + 1);
    /* Frames need an address to differ by. With no build id, nothing looks it up. */
    us_proto_number(message, FRAME_ADDRESS, number);
    us_proto_nonzero(message, FRAME_SOURCE_PATH, site->file ? site->file + 1 : 0);
    us_proto_nonzero(message, FRAME_LINE, site->line);
    us_proto_message(&writer->outer, INTERNED_FRAME, message);
}

static bool intern_stack(struct writer *writer, uint32_t leaf)
{
    if (writer->nodes_written[leaf])
        return true;
    writer->nodes_written[leaf] = true;
    const struct us_trie_node *nodes = writer->moments.tree.trie.nodes.items;
    for (uint32_t node = leaf; node != US_TRIE_ROOT; node = nodes[node].parent) {
        uint32_t site = nodes[node].key;
        if (!writer->sites_written[site])
            intern_frame(writer, site);
        writer->sites_written[site] = true;
        if (!us_vec_push(&writer->path, site))
            return false;
    }
    us_proto_number(&writer->inner, IID, leaf);
    while (writer->path.count)
        us_proto_number(&writer->inner, CALLSTACK_FRAME,
                        writer->path.items[--writer->path.count] + 1);
    us_proto_message(&writer->outer, INTERNED_CALLSTACK, &writer->inner);
    end_packet(writer, PACKET_INTERNED, NEEDS_STATE);
    return true;
}

static void end_event(struct writer *writer, unsigned type, uint64_t track, uint64_t time)
{
    us_proto_number(&writer->outer, EVENT_TYPE, type);
    us_proto_number(&writer->outer, EVENT_TRACK, track);
    us_proto_number(&writer->packet, PACKET_TIMESTAMP, time);
    end_packet(writer, PACKET_TRACK_EVENT, NEEDS_STATE);
}

/* It is named after the innermost function outside the kernel. */
static void put_slice(struct writer *writer, const struct us_moment *moment, uint32_t lane)
{
    const struct us_calltree *tree = &writer->moments.tree;
    uint32_t leaf = writer->moments.leaves[moment->row], node = leaf;
    while (us_calltree_function(tree, node)->kind == US_CALL_KERNEL &&
           tree->trie.nodes.items[node].parent != US_TRIE_ROOT)
        node = tree->trie.nodes.items[node].parent;
    put_text(writer, &writer->outer, EVENT_NAME,
             us_calltree_text(tree, us_calltree_function(tree, node)->name));
    us_proto_number(&writer->outer, EVENT_CALLSTACK, leaf);
    end_event(writer, SLICE_BEGIN, track_of(lane), us_moment_start(&writer->moments, moment));
    end_event(writer, SLICE_END, track_of(lane), us_moment_end(&writer->moments, moment));
}

static void put_sample(struct writer *writer, const struct us_moment *moment, uint32_t lane)
{
    const struct us_thread_label *thread = &writer->lanes.threads.items[lane];
    uint32_t leaf = writer->moments.leaves[moment->row];
    bool kernel = us_calltree_function(&writer->moments.tree, leaf)->kind == US_CALL_KERNEL;
    us_proto_number(&writer->outer, SAMPLE_CPU, 0);
    us_proto_number(&writer->outer, SAMPLE_PID, task_id(thread->pid));
    us_proto_number(&writer->outer, SAMPLE_TID, task_id(thread->tid));
    us_proto_number(&writer->outer, SAMPLE_CALLSTACK, leaf);
    us_proto_number(&writer->outer, SAMPLE_MODE, kernel ? MODE_KERNEL : MODE_USER);
    us_proto_number(&writer->outer, SAMPLE_COUNT, writer->count += moment->weight);
    us_proto_number(&writer->packet, PACKET_TIMESTAMP, us_moment_end(&writer->moments, moment));
    end_packet(writer, PACKET_PERF_SAMPLE, NEEDS_STATE);
}

static void mark_cut(struct writer *writer)
{
    us_proto_number(&writer->outer, TRACK_UUID, 1);
    put_text(writer, &writer->outer, TRACK_NAME, US_CUT_SHORT_LABEL);
    end_packet(writer, PACKET_TRACK, 0);
    put_text(writer, &writer->outer, EVENT_NAME, US_CUT_SHORT_LABEL);
    end_event(writer, INSTANT, 1, writer->moments.tally->last_time);
}

static bool put_trace(struct writer *writer)
{
    const struct us_tally *tally = writer->moments.tally;
    const struct us_calltree *tree = &writer->moments.tree;
    writer->strings_written = calloc(tree->strings.all.count, 1);
    writer->sites_written = calloc(tree->sites.count + 1, sizeof(bool));
    writer->nodes_written = calloc(tree->trie.nodes.count, sizeof(bool));
    put_defaults(writer);
    if (!writer->strings_written || !writer->sites_written || !writer->nodes_written ||
        !put_tracks(writer))
        return false;
    for (size_t i = 0; i < tally->timeline.count; i++) {
        const struct us_moment *moment = &tally->timeline.items[i];
        uint32_t leaf = writer->moments.leaves[moment->row];
        if (leaf == US_NONE)
            continue;
        if (!intern_stack(writer, leaf))
            return false;
        (writer->moments.spans ? put_slice : put_sample)(
            writer, moment, writer->lanes.of_thread[tally->rows.items[moment->row].thread]);
    }
    if (!tally->recording->complete)
        mark_cut(writer);
    return true;
}

bool us_write_perfetto(const struct us_tally *tally, struct us_sink *sink, struct us_error *error)
{
    struct writer writer = {.sink = sink};
    struct us_sink *const buffers[] = {&writer.packet, &writer.outer, &writer.inner, &writer.text};
    for (size_t i = 0; i < US_COUNT_OF(buffers); i++)
        us_sink_open_memory(buffers[i]);
    bool written =
        us_moments_init(&writer.moments, tally, (struct us_calltree_options){.lines = true}) &&
        us_lanes_find(&writer.lanes, tally) && put_trace(&writer);
    for (size_t i = 0; i < US_COUNT_OF(buffers); i++) {
        written &= !buffers[i]->system_error;
        us_sink_discard(buffers[i]);
    }
    free(writer.strings_written);
    free(writer.sites_written);
    free(writer.nodes_written);
    us_vec_free(&writer.path);
    us_lanes_free(&writer.lanes);
    us_moments_free(&writer.moments);
    return written || us_fail_memory(error);
}
