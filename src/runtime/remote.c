#include "runtime/remote.h"

#include "base/map.h"

static const uint8_t *block_at(struct us_remote *remote, uint64_t address)
{
    size_t slot = us_hash_pair(remote->owner, address) % US_REMOTE_BLOCKS;
    struct us_remote_block *block = &remote->cache->blocks[slot];
    uint8_t *bytes = remote->cache->bytes[slot];
    if (block->owner != remote->owner || block->address != address ||
        block->read_at < remote->sample_time || (block->look != remote->look && !remote->gone)) {
        if (remote->gone || !remote->fetches_left)
            return NULL;
        remote->fetches_left--;
        enum us_fetched fetched = remote->fetch(remote->context, address, bytes);
        remote->gone = fetched == US_FETCH_GONE;
        *block = (struct us_remote_block){remote->owner, address, remote->now, remote->look,
                                          fetched == US_FETCHED};
    }
    return block->readable ? bytes : NULL;
}

bool us_remote_read(struct us_remote *remote, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (size_t)((address + done) % US_REMOTE_BLOCK_SIZE);
        size_t room = US_REMOTE_BLOCK_SIZE - offset, part = room < size - done ? room : size - done;
        const uint8_t *block = block_at(remote, address + done - offset);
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
    us_remote_read(remote, address, bytes, size);
    struct us_cursor cursor = us_cursor_over((struct us_bytes){bytes, size}, US_HOST_BIG_ENDIAN);
    return us_read_sized(&cursor, size);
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
