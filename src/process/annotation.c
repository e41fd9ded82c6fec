#include "process/annotation.h"

#include "object/own_id.h"
#include "source/format.h"
#include "source/layout.h"

enum { MISC_AT = 4, SIZE_AT = 6, OFFSET_AT = 32, ID_SIZE_AT = 40, ID_AT = 44, PATH_AT = 72 };
enum { NOTE_VERSION_AT = 4, NOTE_ID_SIZE_AT, NOTE_OFFSET_AT = 8, NOTE_ID_AT = 16 };

static void put_note(uint8_t *note, const struct us_build_id *own_id, uint64_t member_offset)
{
    memcpy(note, US_MAPPING_NOTE_MAGIC, NOTE_VERSION_AT);
    note[NOTE_VERSION_AT] = US_MAPPING_NOTE_VERSION;
    note[NOTE_ID_SIZE_AT] = own_id->size;
    memcpy(note + NOTE_OFFSET_AT, &member_offset, sizeof member_offset);
    memcpy(note + NOTE_ID_AT, own_id->bytes, sizeof own_id->bytes);
}

bool us_annotate_mapping(const struct us_record *record, const struct us_mmap_fields *mmap,
                         const struct us_mapping *mapping, struct us_record *annotated)
{
    const struct us_object_key *key = us_object_key(mapping->object);
    /* perf refuses a file whose GNU id is not the one in the record, so ours go into the note. */
    struct us_build_id id = us_object_id(mapping->object), own_id = {0};
    if (us_is_own_id(&id)) {
        own_id = id;
        id.size = 0;
    }
    /* Text that was copied is written as the file's, which perf can then name too. */
    bool is_file = key->kind == US_OBJECT_FILE;
    const char *path = is_file ? key->path : mmap->path;
    uint64_t file_offset = is_file ? mapping->file_offset + key->member_offset : mmap->file_offset;

    size_t note_at = PATH_AT + (strlen(path) + 8) / 8 * 8;
    size_t note_size = own_id.size || key->member_offset ? US_MAPPING_NOTE_SIZE : 0;
    size_t stamp_size = us_sample_id_size(&record->event->attr);
    uint16_t size = (uint16_t)(note_at + note_size + stamp_size);
    uint8_t *bytes;
    *annotated = *record;
    if (!(annotated->chunk = us_chunk_create(size, &bytes)))
        return false;
    annotated->bytes = (struct us_bytes){memset(bytes, 0, size), size};
    annotated->misc |= id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;
    memcpy(bytes, record->bytes.data, PATH_AT);
    memcpy(bytes + MISC_AT, &annotated->misc, sizeof annotated->misc);
    memcpy(bytes + SIZE_AT, &size, sizeof size);
    memcpy(bytes + OFFSET_AT, &file_offset, sizeof file_offset);
    if (id.size) {
        memcpy(bytes + ID_SIZE_AT, (const uint8_t[4]){id.size}, 4);
        memcpy(bytes + ID_AT, id.bytes, sizeof id.bytes);
    }
    memcpy(bytes + PATH_AT, path, strlen(path) + 1);
    if (note_size)
        put_note(bytes + note_at, &own_id, key->member_offset);
    memcpy(bytes + size - stamp_size, record->bytes.data + record->bytes.size - stamp_size,
           stamp_size);
    return true;
}
