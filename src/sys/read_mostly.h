/* A lock for tables that many threads search and seldom add to. Readers and one writer run side by
 * side, so a writer publishes each entry with an atomic store. Only moving the table stops the
 * readers. Each has a lock of its own, which no other CPU touches until then. */
#ifndef US_SYS_READ_MOSTLY_H
#define US_SYS_READ_MOSTLY_H

#include <pthread.h>
#include <stdbool.h>

/* Covers the pair of cache lines that CPUs fetch together. */
enum { US_CACHE_LINE = 64, US_APART = 2 * US_CACHE_LINE };

struct us_read_mostly {
    struct us_padded_mutex {
        pthread_mutex_t mutex;
        char padding[US_APART];
    } * locks; /* the readers', then the writer's */
    unsigned readers;
};

/* False when memory runs out. A zeroed lock may be freed too. */
bool us_read_mostly_init(struct us_read_mostly *lock, unsigned readers);
void us_read_mostly_free(struct us_read_mostly *lock);

static inline void us_start_reading(struct us_read_mostly *lock, unsigned reader)
{
    pthread_mutex_lock(&lock->locks[reader].mutex);
}

static inline void us_stop_reading(struct us_read_mostly *lock, unsigned reader)
{
    pthread_mutex_unlock(&lock->locks[reader].mutex);
}

/* Stop reading first. The writer may read too. */
void us_start_writing(struct us_read_mostly *lock);
void us_stop_writing(struct us_read_mostly *lock);

/* For the writer. */
void us_exclude_readers(struct us_read_mostly *lock);
void us_admit_readers(struct us_read_mostly *lock);

/* For a mutex that is held for less time than going to sleep would take. */
void us_lock_briefly(pthread_mutex_t *mutex);

#endif
