/* Work that the first thread to need it does, while the others wait. */
#ifndef US_SYS_ONCE_H
#define US_SYS_ONCE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct us_once {
    atomic_bool done;
    pthread_mutex_t lock;
};

#define US_ONCE_INIT                                                                               \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

/* True when the caller is to do the work, and then call us_once_end(). */
static inline bool us_once_begin(struct us_once *once)
{
    if (atomic_load_explicit(&once->done, memory_order_acquire))
        return false;
    pthread_mutex_lock(&once->lock);
    if (!atomic_load_explicit(&once->done, memory_order_relaxed))
        return true;
    pthread_mutex_unlock(&once->lock);
    return false;
}

/* Leaves the work to whoever comes next. */
static inline void us_once_give_up(struct us_once *once)
{
    pthread_mutex_unlock(&once->lock);
}

static inline void us_once_end(struct us_once *once)
{
    atomic_store_explicit(&once->done, true, memory_order_release);
    pthread_mutex_unlock(&once->lock);
}

#endif
