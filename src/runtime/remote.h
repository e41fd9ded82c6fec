/* The memory of a running process, which is untrusted and keeps changing. It is read some
 * milliseconds after the sample, so whatever is found here must be checked against what the sample
 * itself holds. Numbers are in the host's byte order. */
#ifndef US_RUNTIME_REMOTE_H
#define US_RUNTIME_REMOTE_H

#include "base/cursor.h"

/* The memory is in another CPU's cache, so a larger block costs more than the call that it saves.
 */
enum { US_REMOTE_BLOCK_SIZE = 512, US_REMOTE_BLOCKS = 4096 };

/* Spares system calls: the samples of one round share what is read for the first. All processes
 * share one cache, which starts zeroed. */
struct us_remote_cache {
    struct us_remote_block {
        uint64_t owner, address, read_at;
        uint32_t look;
        bool readable;
    } blocks[US_REMOTE_BLOCKS];
    uint8_t bytes[US_REMOTE_BLOCKS][US_REMOTE_BLOCK_SIZE];
};

enum us_fetched { US_FETCHED, US_FETCH_UNMAPPED, US_FETCH_GONE };

struct us_remote {
    enum us_fetched (*fetch)(void *context, uint64_t address, uint8_t *bytes, size_t size);
    void *context;
    struct us_remote_cache *cache;
    uint64_t owner; /* never zero, and never used again */
    uint64_t sample_time;
    /* A read shows the memory as it was at some time between these, and so after the sample. */
    uint64_t since, now;
    uint32_t fetches_left; /* for this sample, so that no structure can keep us busy */
    uint32_t look;         /* what an earlier look found is read again */
    bool gone;             /* the process has exited, or runs another program */
    bool failed;           /* set by a read that fails, which gives zeros */
};

/* Starts on a sample. */
void us_remote_begin(struct us_remote *remote, uint64_t sample_time, uint64_t now,
                     uint32_t fetches);

/* For bytes that have not changed since a time, so that a copy made after it serves, even once the
 * process has gone. Zero stands for no such time. */
bool us_remote_read_lasting(struct us_remote *remote, uint64_t address, void *bytes, size_t size,
                            uint64_t same_since);
/* An unsigned number of 1, 2, 4 or 8 bytes. */
uint64_t us_remote_number(struct us_remote *remote, uint64_t address, unsigned size);
/* Past the cache, so as of this instant. Zero if it cannot be read, which is no failure. */
uint64_t us_remote_word_now(struct us_remote *remote, uint64_t address);
/* A string that ends in NUL; false if it does not fit. */
bool us_remote_string(struct us_remote *remote, uint64_t address, char *text, size_t size);

static inline bool us_remote_read(struct us_remote *remote, uint64_t address, void *bytes,
                                  size_t size)
{
    return us_remote_read_lasting(remote, address, bytes, size, 0);
}

static inline uint64_t us_remote_word(struct us_remote *remote, uint64_t address)
{
    return us_remote_number(remote, address, sizeof(uint64_t));
}

static inline int32_t us_remote_int(struct us_remote *remote, uint64_t address)
{
    return (int32_t)us_remote_number(remote, address, sizeof(int32_t));
}

/* Later reads show the memory as it is from now on, while there is any. */
static inline void us_remote_look_again(struct us_remote *remote)
{
    remote->look++;
}

/* Whether something that was last found in place at `checked_at` can serve this sample as it is. */
static inline bool us_remote_is_fresh(const struct us_remote *remote, uint64_t checked_at)
{
    return checked_at >= remote->sample_time || remote->gone;
}

/* The same for what a frame of this sample runs. That cannot be freed while it is on a stack, so
 * as long as samples show it in quick succession, it is checked only now and then. */
bool us_remote_is_in_use(const struct us_remote *remote, uint64_t checked_at, uint64_t *seen_at);

/* For something that has been found in the place of another, which was last there at `checked_at`:
 * the time before which a sample may have run either. Zero when the other is long gone. */
uint64_t us_remote_doubt_until(const struct us_remote *remote, uint64_t checked_at);

#endif
