#include "sys/read_mostly.h"

#include <stdlib.h>

enum { TRIES_BEFORE_SLEEP = 200 };

bool us_read_mostly_init(struct us_read_mostly *lock, unsigned readers)
{
    *lock = (struct us_read_mostly){calloc(readers + 1, sizeof *lock->locks), readers};
    for (unsigned i = 0; lock->locks && i <= readers; i++)
        pthread_mutex_init(&lock->locks[i].mutex, NULL);
    return lock->locks;
}

void us_read_mostly_free(struct us_read_mostly *lock)
{
    for (unsigned i = 0; lock->locks && i <= lock->readers; i++)
        pthread_mutex_destroy(&lock->locks[i].mutex);
    free(lock->locks);
}

void us_lock_briefly(pthread_mutex_t *mutex)
{
    for (unsigned i = 0; i < TRIES_BEFORE_SLEEP; i++)
        if (pthread_mutex_trylock(mutex) == 0)
            return;
    pthread_mutex_lock(mutex);
}

void us_start_writing(struct us_read_mostly *lock)
{
    us_lock_briefly(&lock->locks[lock->readers].mutex);
}

void us_stop_writing(struct us_read_mostly *lock)
{
    pthread_mutex_unlock(&lock->locks[lock->readers].mutex);
}

void us_exclude_readers(struct us_read_mostly *lock)
{
    for (unsigned i = 0; i < lock->readers; i++)
        us_lock_briefly(&lock->locks[i].mutex);
}

void us_admit_readers(struct us_read_mostly *lock)
{
    for (unsigned i = 0; i < lock->readers; i++)
        us_stop_reading(lock, i);
}
