#ifndef US_SYS_THREADS_H
#define US_SYS_THREADS_H

#include "base/error.h"

#include <pthread.h>

enum { US_MAX_JOBS = 256 };

/* One for each CPU that the process may run on, up to the number that still helps. */
unsigned us_default_jobs(void);

/* The thread takes none of the signals that are sent to the process. `error` may be null. */
bool us_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                     struct us_error *error);

#endif
