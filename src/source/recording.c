#include "source/recording.h"

#include "source/attr.h"
#include "source/bounds.h"

static const uint8_t *keep(struct us_recording *recording, struct us_bytes bytes)
{
    const char *text = bytes.size ? (const char *)bytes.data : "";
    return (const uint8_t *)us_arena_string(&recording->arena, text, bytes.size);
}

struct us_event *us_recording_add_event(struct us_recording *recording, struct us_bytes raw_attr,
                                        const char *name, struct us_error *error)
{
    if (recording->events.count == US_MAX_EVENTS) {
        us_fail(error, US_ERROR_LIMIT, "%s has more events than the limit of %d", recording->name,
                US_MAX_EVENTS);
        return NULL;
    }
    struct us_attr attr = us_attr_decode(raw_attr, recording->big_endian);
    char made_name[US_ATTR_NAME_SIZE];
    if (!name) {
        us_attr_name(&attr, made_name);
        name = made_name;
    }
    struct us_event *event = us_arena_alloc(&recording->arena, sizeof *event);
    if (event)
        *event = (struct us_event){
            .index = (uint32_t)recording->events.count,
            .name = us_arena_string(&recording->arena, name, strlen(name)),
            .attr = attr,
            .raw_attr = {keep(recording, raw_attr), raw_attr.size},
            .big_endian = recording->big_endian,
        };
    if (event && event->name && event->raw_attr.data && us_vec_push(&recording->events, event))
        return event;
    us_fail_memory(error);
    return NULL;
}

bool us_recording_add_id(struct us_recording *recording, struct us_event *event, uint64_t id,
                         struct us_error *error)
{
    if (recording->id_count++ == US_MAX_EVENT_IDS)
        return us_fail(error, US_ERROR_LIMIT, "%s has more event ids than the limit of %d",
                       recording->name, US_MAX_EVENT_IDS);
    uint32_t *index = us_map_at(&recording->event_by_id, id, 0);
    if (!index || !us_vec_push(&event->ids, id))
        return us_fail_memory(error);
    *index = event->index;
    return true;
}

const struct us_event *us_recording_event(const struct us_recording *recording, uint64_t id)
{
    uint32_t index = us_map_get(&recording->event_by_id, id, 0);
    return index == US_NONE ? NULL : recording->events.items[index];
}

bool us_recording_add_binary(struct us_recording *recording,
                             const struct us_recorded_binary *binary, struct us_error *error)
{
    struct us_recorded_binary copy = *binary;
    copy.path = us_arena_string(&recording->arena, binary->path, strlen(binary->path));
    return (copy.path && us_vec_push(&recording->binaries, copy)) || us_fail_memory(error);
}

const struct us_feature *us_recording_feature(const struct us_recording *recording, uint32_t id)
{
    for (size_t i = 0; i < recording->features.count; i++)
        if (recording->features.items[i].id == id)
            return &recording->features.items[i];
    return NULL;
}

bool us_recording_add_feature(struct us_recording *recording, uint32_t id, struct us_bytes bytes,
                              struct us_error *error)
{
    struct us_feature feature = {id, {keep(recording, bytes), bytes.size}};
    if (!feature.bytes.data)
        return us_fail_memory(error);
    const struct us_feature *earlier = us_recording_feature(recording, id);
    if (!earlier)
        return us_vec_push(&recording->features, feature) || us_fail_memory(error);
    recording->features.items[earlier - recording->features.items] = feature;
    return true;
}

void us_recording_free(struct us_recording *recording)
{
    for (size_t i = 0; i < recording->events.count; i++)
        us_vec_free(&recording->events.items[i]->ids);
    us_vec_free(&recording->events);
    us_vec_free(&recording->binaries);
    us_vec_free(&recording->losses);
    us_vec_free(&recording->features);
    us_map_free(&recording->event_by_id);
    us_arena_free(&recording->arena);
}

struct heap_chunk {
    struct us_chunk chunk;
    uint64_t bytes[];
};

static void free_chunk(struct us_chunk *chunk)
{
    free(chunk);
}

struct us_chunk *us_chunk_create(size_t size, uint8_t **bytes)
{
    struct heap_chunk *heap = size < SIZE_MAX / 2 ? malloc(sizeof *heap + size) : NULL;
    if (!heap)
        return NULL;
    atomic_init(&heap->chunk.references, 1);
    heap->chunk.destroy = free_chunk;
    heap->chunk.page_out = NULL;
    heap->chunk.size = size;
    *bytes = (uint8_t *)heap->bytes;
    return &heap->chunk;
}
