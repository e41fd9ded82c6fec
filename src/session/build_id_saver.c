#include "session/build_id_saver.h"

#include "object/cache/prune.h"
#include "object/cache/save.h"
#include "source/format.h"
#include "sys/clock.h"
#include "sys/threads.h"

#define REVIEW_NANOSECONDS UINT64_C(100000000)
enum { SAVERS_BETWEEN_PRUNINGS = 64 };

/* They are held. */
typedef US_VEC(struct us_object *) objects;

struct us_build_id_saver {
    struct us_pipeline *pipeline;
    struct us_writer *writer;
    struct us_copying *copying;
    uint64_t mark;        /* of the objects that it has kept */
    uint64_t last_serial; /* of those that us_build_id_saver_keep_all() has seen */
    objects for_later;
    uint64_t reviewed_at;

    pthread_t copier;
    struct us_saving saving; /* the copier's */
    pthread_mutex_t lock;    /* for the rest */
    pthread_cond_t changed;
    objects to_copy;
    bool closing;
};

static struct us_object *next_to_copy(struct us_build_id_saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    while (!saver->to_copy.count && !saver->closing)
        pthread_cond_wait(&saver->changed, &saver->lock);
    objects *queue = saver->to_copy.count ? &saver->to_copy : &saver->for_later;
    struct us_object *object = queue->count ? queue->items[--queue->count] : NULL;
    pthread_mutex_unlock(&saver->lock);
    return object;
}

static void *copy_binaries(void *context)
{
    struct us_build_id_saver *saver = context;
    const struct us_warnings *warnings = &us_pipeline_options(saver->pipeline)->store.warnings;
    struct us_error error;
    bool warned = false;
    for (struct us_object *object; (object = next_to_copy(saver)); us_object_release(object)) {
        if (!us_object_save(object, &saver->saving, &error) && !warned) {
            us_warn(warnings, "%s; names will be lost if the binaries change", error.message);
            warned = true;
        }
    }
    const char *cache = saver->saving.cache;
    /* Pruning also deletes the lists of files that are gone, and each file adds one. */
    bool is_due = ++saver->copying->savers % SAVERS_BETWEEN_PRUNINGS == 0;
    if ((saver->saving.has_written || is_due) &&
        !us_prune_cache(cache, us_cache_cap(cache), &(struct us_pruning){0}, &error) && !warned)
        us_warn(warnings, "%s", error.message);
    return NULL;
}

struct us_build_id_saver *us_build_id_saver_create(struct us_pipeline *pipeline,
                                                   struct us_writer *writer, int fd,
                                                   struct us_copying *copying,
                                                   struct us_error *error)
{
    struct us_build_id_saver *saver = malloc(sizeof *saver);
    if (!saver) {
        us_fail_memory(error);
        return NULL;
    }
    const char *cache = us_store_options(us_pipeline_store(pipeline))->buildid_dir;
    *saver = (struct us_build_id_saver){
        .pipeline = pipeline,
        .writer = writer,
        .copying = cache ? copying : NULL,
        .mark = (uint64_t)us_clock(CLOCK_MONOTONIC),
        .saving.cache = cache,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    us_ledger_name(&saver->saving.ledger, fd, copying ? copying->lifetime : 0);
    if (!saver->copying || us_thread_start(&saver->copier, copy_binaries, saver, error))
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
    if (saver->copying) {
        pthread_join(saver->copier, NULL);
        saver->copying->files += saver->saving.copies;
        saver->copying->bytes += saver->saving.copied_bytes;
    }
    pthread_cond_destroy(&saver->changed);
    pthread_mutex_destroy(&saver->lock);
    us_vec_free(&saver->to_copy);
    us_vec_free(&saver->for_later);
    free(saver);
}

static bool queue_copy(struct us_build_id_saver *saver, struct us_object *object)
{
    pthread_mutex_lock(&saver->lock);
    bool queued = us_vec_push(&saver->to_copy, object);
    pthread_cond_signal(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    return queued;
}

/* What only we hold is of a process that has ended. */
static void review_if_due(struct us_build_id_saver *saver, uint64_t time)
{
    if (time < saver->reviewed_at + REVIEW_NANOSECONDS)
        return;
    saver->reviewed_at = time;
    objects *waiting = &saver->for_later;
    for (size_t i = waiting->count; i--;)
        if (us_object_holders(waiting->items[i]) == 1 && queue_copy(saver, waiting->items[i]))
            waiting->items[i] = waiting->items[--waiting->count];
        else
            us_object_watch(waiting->items[i]);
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
    if (!us_object_mark(object, saver->mark))
        return true;
    if (!list_build_id(saver, object, error))
        return false;
    if (!saver->copying)
        return true;
    /* A JIT's map grows until its process ends. The kernel's symbols last as long as the boot, and
     * listing them takes CPU time from the workload. */
    enum us_object_kind kind = us_object_key(object)->kind;
    us_object_retain(object);
    if (kind == US_OBJECT_FILE || kind == US_OBJECT_VDSO ? queue_copy(saver, object)
                                                         : us_vec_push(&saver->for_later, object))
        return true;
    us_object_release(object);
    return us_fail_memory(error);
}

bool us_build_id_saver_keep_frames(struct us_build_id_saver *saver, const struct us_sample *sample,
                                   struct us_error *error)
{
    review_if_due(saver, sample->fields.time);
    const struct us_mapping *last = NULL;
    for (uint32_t i = 0; i < sample->frame_count; i++) {
        const struct us_mapping *mapping = us_frame_mapping(&sample->frames[i]);
        if (mapping && mapping != last && mapping->object && !keep(saver, mapping->object, error))
            return false;
        last = mapping;
    }
    return true;
}

bool us_build_id_saver_keep_all(struct us_build_id_saver *saver, uint64_t time,
                                struct us_error *error)
{
    review_if_due(saver, time);
    const struct us_store *store = us_pipeline_store(saver->pipeline);
    for (struct us_object *object; (object = us_store_next_object(store, &saver->last_serial));)
        if (!keep(saver, object, error))
            return false;
    return true;
}
