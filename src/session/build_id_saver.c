#include "session/build_id_saver.h"

#include "process/binaries.h"
#include "source/format.h"
#include "sys/threads.h"

enum standing { MAPPED, KEPT };

struct objects {
    struct us_object **items;
    size_t count, capacity;
};

struct us_build_id_saver {
    struct us_pipeline *pipeline;
    struct us_writer *writer;
    struct us_binaries binaries;
    struct us_map standings; /* by object */
    struct objects mapped;   /* since all were last kept */
    struct us_encoder encoder;

    bool copies;
    pthread_t copier;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct objects to_copy, for_last;
    bool closing;
};

static struct us_object *next_to_copy(struct us_build_id_saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    while (!saver->to_copy.count && !saver->closing)
        pthread_cond_wait(&saver->changed, &saver->lock);
    struct us_object *object = NULL;
    if (saver->to_copy.count)
        object = saver->to_copy.items[--saver->to_copy.count];
    else if (saver->for_last.count)
        object = saver->for_last.items[--saver->for_last.count];
    pthread_mutex_unlock(&saver->lock);
    return object;
}

static void *copy_binaries(void *context)
{
    struct us_build_id_saver *saver = context;
    bool warned = false;
    for (struct us_object *object; (object = next_to_copy(saver));) {
        struct us_error error;
        if (!us_object_save(object, &error) && !warned) {
            us_warn(&us_pipeline_options(saver->pipeline)->store.warnings,
                    "%s; names will be lost if the binaries change", error.message);
            warned = true;
        }
    }
    return NULL;
}

struct us_build_id_saver *us_build_id_saver_create(struct us_pipeline *pipeline,
                                                   struct us_writer *writer, bool copies,
                                                   struct us_error *error)
{
    struct us_build_id_saver *saver = malloc(sizeof *saver);
    if (!saver) {
        us_fail_memory(error);
        return NULL;
    }
    *saver = (struct us_build_id_saver){
        .pipeline = pipeline,
        .writer = writer,
        .binaries = {.store = us_pipeline_store(pipeline),
                     .recording = us_pipeline_recording(pipeline)},
        .encoder.big_endian = US_HOST_BIG_ENDIAN,
        .copies = copies,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    if (!copies || us_thread_start(&saver->copier, copy_binaries, saver, error))
        return saver;
    free(saver);
    return NULL;
}

void us_build_id_saver_destroy(struct us_build_id_saver *saver)
{
    if (!saver)
        return;
    pthread_mutex_lock(&saver->lock);
    saver->closing = true;
    pthread_cond_signal(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    if (saver->copies)
        pthread_join(saver->copier, NULL);
    pthread_cond_destroy(&saver->changed);
    pthread_mutex_destroy(&saver->lock);
    us_vec_free(&saver->to_copy);
    us_vec_free(&saver->for_last);
    us_vec_free(&saver->mapped);
    us_encoder_free(&saver->encoder);
    us_map_free(&saver->standings);
    us_binaries_free(&saver->binaries);
    free(saver);
}

static bool queue_copy(struct us_build_id_saver *saver, struct us_object *object)
{
    pthread_mutex_lock(&saver->lock);
    /* A JIT's map grows until the end. The kernel's symbols last as long as the boot, and listing
     * them takes CPU time from the workload. */
    enum us_object_kind kind = us_object_key(object)->kind;
    bool waits = kind != US_OBJECT_FILE && kind != US_OBJECT_VDSO;
    bool ok = us_vec_push(waits ? &saver->for_last : &saver->to_copy, object);
    pthread_cond_signal(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    return ok;
}

static bool list_build_id(struct us_build_id_saver *saver, struct us_object *object,
                          struct us_error *error)
{
    const struct us_object_key *key = us_object_key(object);
    bool in_kernel = key->kind == US_OBJECT_KERNEL || key->kind == US_OBJECT_KERNEL_MODULE;
    bool compat_vdso = key->kind == US_OBJECT_VDSO && key->arch &&
                       key->arch != us_pipeline_kernel_arch(saver->pipeline);
    struct us_recorded_binary binary = {
        .path = compat_vdso ? "[vdso32]" : key->path,
        .build_id = us_object_build_id(object),
        .pid = -1, /* the host, as opposed to a guest */
        .cpu_mode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
    };
    return !binary.build_id.size || us_writer_binary(saver->writer, &binary, error);
}

static bool keep(struct us_build_id_saver *saver, struct us_object *object, struct us_error *error)
{
    uint32_t *standing = us_map_at(&saver->standings, (uintptr_t)object, 0);
    if (!standing)
        return us_fail_memory(error);
    if (*standing == KEPT)
        return true;
    *standing = KEPT;
    return list_build_id(saver, object, error) &&
           (!saver->copies || queue_copy(saver, object) || us_fail_memory(error));
}

bool us_build_id_saver_keep_frames(struct us_build_id_saver *saver, const struct us_sample *sample,
                                   struct us_error *error)
{
    const struct us_mapping *last = NULL;
    for (uint32_t i = 0; i < sample->frame_count; i++) {
        const struct us_mapping *mapping = us_frame_mapping(&sample->frames[i]);
        if (mapping && mapping != last && mapping->object && !keep(saver, mapping->object, error))
            return false;
        last = mapping;
    }
    return true;
}

bool us_build_id_saver_keep_all(struct us_build_id_saver *saver, struct us_error *error)
{
    while (saver->mapped.count)
        if (!keep(saver, saver->mapped.items[--saver->mapped.count], error))
            return false;
    return true;
}

static bool note_mapped(struct us_build_id_saver *saver, struct us_object *object)
{
    uint32_t *standing = us_map_at(&saver->standings, (uintptr_t)object, 0);
    if (!standing || *standing != US_NONE)
        return standing != NULL;
    *standing = MAPPED;
    return us_vec_push(&saver->mapped, object);
}

/* The id takes the place of the device and inode numbers. */
static bool write_with_build_id(struct us_build_id_saver *saver, const struct us_record *record,
                                const struct us_build_id *id, struct us_error *error)
{
    enum { MISC_AT = 4, ID_SIZE_AT = 40, ID_AT = 44, MISC_HAS_BUILD_ID = 1 << 14 };
    saver->encoder.bytes.count = 0;
    us_encode_bytes(&saver->encoder, record->bytes.data, record->bytes.size);
    if (saver->encoder.failed)
        return us_fail_memory(error);
    struct us_record changed = *record;
    uint8_t *bytes = saver->encoder.bytes.items;
    changed.bytes.data = bytes;
    changed.misc |= MISC_HAS_BUILD_ID;
    memcpy(bytes + MISC_AT, &changed.misc, sizeof changed.misc);
    memcpy(bytes + ID_SIZE_AT, (const uint8_t[4]){id->size}, 4);
    memcpy(bytes + ID_AT, id->bytes, sizeof id->bytes);
    return us_writer_record(saver->writer, &changed, error);
}

bool us_build_id_saver_write_mapping(struct us_build_id_saver *saver,
                                     const struct us_record *record, struct us_error *error)
{
    struct us_mmap_fields mmap;
    struct us_mapping mapping = {0};
    if (!us_parse_mmap(record, &mmap) || !mmap.executable)
        return us_writer_record(saver->writer, record, error);
    const struct us_arch *kernel = us_pipeline_kernel_arch(saver->pipeline);
    if (!(mmap.pid == US_NO_TASK
              ? us_describe_kernel_mapping(&saver->binaries, &mmap, &mapping)
              : us_describe_user_mapping(&saver->binaries, kernel, &mmap, &mapping)) ||
        (mapping.object && !note_mapped(saver, mapping.object)))
        return us_fail_memory(error);
    /* The header lists ids by path, which two containers or two builds may share. */
    if (record->type == PERF_RECORD_MMAP2 && mapping.object && !mmap.build_id.size) {
        struct us_build_id id = us_object_build_id(mapping.object);
        if (id.size)
            return write_with_build_id(saver, record, &id, error);
    }
    return us_writer_record(saver->writer, record, error);
}
