#include "runtime/cpython/still.h"

#include "runtime/cpython/layout.h"

#include <stdlib.h>

struct python_walk;

static void loop(uint32_t count, long (*step)(uint32_t, struct python_walk **),
                 struct python_walk **context)
{
    for (uint32_t i = 0; i < count && !step(i, context);)
        i++;
}

#define PYTHON_LOOP loop
#include "runtime/cpython/walk.h"

enum { SEEN_SLOTS = 256 };

struct still {
    struct python_walk walk; /* first, so that it leads back here */
    struct us_remote *remote;
    uint64_t seen[SEEN_SLOTS];
};

PYTHON_INLINE bool python_fetch(struct python_reader *reader, void *to, uint64_t size,
                                uint64_t address)
{
    return us_remote_read(((struct still *)reader)->remote, address, to, (size_t)size);
}

PYTHON_INLINE uint64_t *python_seen_slot(struct python_walk *walk, uint64_t key)
{
    return &((struct still *)walk)->seen[(key >> 32) % SEEN_SLOTS];
}

uint8_t *us_python_capture_still(const void *layout, struct us_remote *remote,
                                 uint64_t thread_pointer, size_t *size)
{
    struct still *still = calloc(1, sizeof *still);
    if (!still)
        return NULL;
    still->remote = remote;
    still->walk.reader.plan = ((const struct us_python *)layout)->plan;
    still->walk.thread_pointer = thread_pointer;
    python_walk_thread(&still->walk);
    *size = still->walk.size;
    return memmove(still, still->walk.bytes, *size);
}
