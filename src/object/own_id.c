#include "object/own_id.h"

#include "sys/clock.h"

#include <libdeflate.h>
#include <unistd.h>

#define CONTENT_MARK "USPC"
#define JIT_MARK "USPJ"
enum { MARK_SIZE = 4, GO_BUILD_ID = 4, GO_ID_SIZE = 83 };

static struct us_build_id make_id(const char *mark, uint64_t first, uint64_t second)
{
    struct us_build_id id = {.size = US_BUILD_ID_MAX};
    memcpy(id.bytes, mark, MARK_SIZE);
    for (unsigned i = 0; i < 8; i++) {
        id.bytes[MARK_SIZE + i] = (uint8_t)(first >> (56 - 8 * i));
        id.bytes[MARK_SIZE + 8 + i] = (uint8_t)(second >> (56 - 8 * i));
    }
    return id;
}

/* Go's own id holds a hash of the program, unless the user gave the linker some other text. Its
 * owner's name is padded with a second NUL. */
static struct us_bytes go_id(const struct us_elf *elf)
{
    const struct us_elf_section *note = us_elf_section(elf, ".note.go.buildid");
    struct us_cursor cursor =
        us_cursor_over(note ? note->bytes : (struct us_bytes){0}, elf->big_endian);
    us_cursor_skip(&cursor, 4);
    uint32_t size = us_read_u32(&cursor), type = us_read_u32(&cursor);
    us_cursor_skip(&cursor, 4);
    return us_read_bytes(&cursor, type == GO_BUILD_ID && size == GO_ID_SIZE ? size : 0);
}

struct us_build_id us_content_id(const struct us_elf *elf)
{
    struct us_bytes summed = go_id(elf);
    summed = summed.size ? summed : elf->bytes;
    return make_id(CONTENT_MARK, elf->bytes.size,
                   (uint64_t)libdeflate_crc32(0, summed.data, summed.size) << 32 |
                       libdeflate_adler32(1, summed.data, summed.size));
}

uint64_t us_content_id_size(const struct us_build_id *id)
{
    return us_load64(id->bytes + MARK_SIZE, true);
}

struct us_build_id us_new_jit_id(void)
{
    uint64_t chance = (uint64_t)getpid();
    if (getentropy(&chance, sizeof chance) != 0)
        chance = chance << 32 ^ (uint64_t)us_clock(CLOCK_MONOTONIC);
    return make_id(JIT_MARK, chance, (uint64_t)us_clock(CLOCK_REALTIME));
}

bool us_is_content_id(const struct us_build_id *id)
{
    return id->size == US_BUILD_ID_MAX && !memcmp(id->bytes, CONTENT_MARK, MARK_SIZE);
}

bool us_is_jit_id(const struct us_build_id *id)
{
    return id->size == US_BUILD_ID_MAX && !memcmp(id->bytes, JIT_MARK, MARK_SIZE);
}
