#include "runtime/remote.h"

#include "base/map.h"

enum {
    LONG_READ = 4 * US_REMOTE_BLOCK_SIZE,
    /* Too short to leave every stack, be collected, and have a successor run in its place. */
    SUCCESSION_NANOSECONDS = 1500 * 1000,
    RECHECK_NANOSECONDS = 100 * 1000 * 1000,
    LONG_GONE_NANOSECONDS = 2000 * 1000 * 1000,
};

void us_remote_begin(struct us_remote *remote, uint64_t sample_time, uint64_t now, uint32_t fetches)
{
    remote->sample_time = sample_time < now ? sample_time : now;
    remote->now = now;
    if (remote->since < remote->sample_time)
        remote->since = now;
    remote->fetches_left = fetches;
    remote->failed = false;
}

static bool fetch(struct us_remote *remote, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t price = 1 + size / (8 * LONG_READ);
    if (remote->gone || remote->fetches_left < price)
        return false;
    remote->fetches_left -= (uint32_t)price;
    enum us_fetched fetched = remote->fetch(remote->context, address, bytes, size);
    remote->gone = fetched == US_FETCH_GONE;
    return fetched == US_FETCHED;
}

/* One that was read since `same_since` will do, unless that is zero. */
static const uint8_t *block_at(struct us_remote *remote, uint64_t address, uint64_t same_since)
{
    size_t slot = us_hash_pair(remote->owner, address) % US_REMOTE_BLOCKS;
    struct us_remote_block *block = &remote->cache->blocks[slot];
    uint8_t *bytes = remote->cache->bytes[slot];
    bool is_current =
        block->read_at >= remote->since && (block->look == remote->look || remote->gone);
    bool lasts = same_since && block->read_at >= same_since && block->readable;
    if (block->owner != remote->owner || block->address != address || !(is_current || lasts)) {
        if (remote->gone || !remote->fetches_left)
            return NULL;
        *block = (struct us_remote_block){remote->owner, address, remote->since, remote->look,
                                          fetch(remote, address, bytes, US_REMOTE_BLOCK_SIZE)};
    }
    return block->readable ? bytes : NULL;
}

bool us_remote_read_lasting(struct us_remote *remote, uint64_t address, void *bytes, size_t size,
                            uint64_t same_since)
{
    if (size >= LONG_READ && fetch(remote, address, bytes, size))
        return true;
    for (size_t done = 0; done < size;) {
        size_t offset = (size_t)((address + done) % US_REMOTE_BLOCK_SIZE);
        size_t room = US_REMOTE_BLOCK_SIZE - offset, part = room < size - done ? room : size - done;
        const uint8_t *block = block_at(remote, address + done - offset, same_since);
        if (!block) {
            memset(bytes, 0, size);
            remote->failed = true;
            return false;
        }
        memcpy((uint8_t *)bytes + done, block + offset, part);
        done += part;
    }
    return true;
}

uint64_t us_remote_number(struct us_remote *remote, uint64_t address, unsigned size)
{
    uint8_t bytes[sizeof(uint64_t)];
    size_t offset = (size_t)(address % US_REMOTE_BLOCK_SIZE);
    const uint8_t *block =
        offset + size <= US_REMOTE_BLOCK_SIZE ? block_at(remote, address - offset, 0) : NULL;
    if (!block)
        us_remote_read(remote, address, bytes, size);
    struct us_cursor cursor =
        us_cursor_over((struct us_bytes){block ? block + offset : bytes, size}, US_HOST_BIG_ENDIAN);
    return size == sizeof(uint64_t) ? us_read_u64(&cursor) : us_read_sized(&cursor, size);
}

uint64_t us_remote_word_now(struct us_remote *remote, uint64_t address)
{
    uint8_t bytes[sizeof(uint64_t)];
    return fetch(remote, address, bytes, sizeof bytes) ? us_load64(bytes, US_HOST_BIG_ENDIAN) : 0;
}

bool us_remote_is_in_use(const struct us_remote *remote, uint64_t checked_at, uint64_t *seen_at)
{
    uint64_t time = remote->sample_time;
    if (!us_remote_is_fresh(remote, checked_at) &&
        (time > *seen_at + SUCCESSION_NANOSECONDS || time > checked_at + RECHECK_NANOSECONDS))
        return false;
    *seen_at = time;
    return true;
}

uint64_t us_remote_doubt_until(const struct us_remote *remote, uint64_t checked_at)
{
    return remote->sample_time < checked_at + LONG_GONE_NANOSECONDS ? remote->now : 0;
}

bool us_remote_string(struct us_remote *remote, uint64_t address, char *text, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t room = US_REMOTE_BLOCK_SIZE - (size_t)((address + done) % US_REMOTE_BLOCK_SIZE);
        size_t part = room < size - done ? room : size - done;
        if (!us_remote_read(remote, address + done, text + done, part))
            break;
        if (memchr(text + done, 0, part))
            return true;
        done += part;
    }
    text[0] = 0;
    return false;
}
