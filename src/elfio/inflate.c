#include "elfio/inflate.h"

#include "base/table.h"

#include <libdeflate.h>
#include <lzma.h>
#include <stdio.h>
#include <zstd.h>

enum { COMPRESS_ZSTD = 2 }; /* newer than some <elf.h> */
enum { ALWAYS_ALLOWED = 64 << 20, MAX_RATIO = 100, XZ_MEMORY = 128 << 20 };

static uint64_t size_limit(struct us_bytes packed)
{
    uint64_t limit = (uint64_t)packed.size * MAX_RATIO;
    return limit < ALWAYS_ALLOWED ? ALWAYS_ALLOWED : limit < SIZE_MAX / 2 ? limit : SIZE_MAX / 2;
}

const struct us_elf_section *us_debug_section(const struct us_elf *elf, const char *name)
{
    char full[64];
    snprintf(full, sizeof full, ".debug_%s", name);
    const struct us_elf_section *section = us_elf_section(elf, full);
    snprintf(full, sizeof full, ".zdebug_%s", name);
    return section ? section : us_elf_section(elf, full);
}

static bool inflate_zlib(struct us_bytes packed, void *plain, size_t size,
                         struct us_diagnostics *diagnostics)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return us_no_memory(diagnostics);
    bool done = libdeflate_zlib_decompress(inflater, packed.data, packed.size, plain, size, NULL) ==
                LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

/* Returns the cause of a failure, or null. */
static const char *expand(struct us_file *file, uint32_t method, struct us_bytes packed,
                          uint64_t claimed, struct us_diagnostics *diagnostics)
{
    if (method != ELFCOMPRESS_ZLIB && method != COMPRESS_ZSTD)
        return "is compressed in an unknown way";
    if (claimed > size_limit(packed))
        return "would expand past the limit";
    size_t size = (size_t)claimed;
    if (!size)
        return NULL;
    void *plain = us_table_reserve(size);
    if (!plain) {
        us_no_memory(diagnostics);
        return NULL;
    }
    *file = (struct us_file){.bytes = {plain, size}, .storage = US_FILE_ALLOCATED};
    if (method == COMPRESS_ZSTD ? ZSTD_decompress(plain, size, packed.data, packed.size) == size
                                : inflate_zlib(packed, plain, size, diagnostics))
        return NULL;
    us_file_close(file);
    return "is damaged";
}

struct us_file us_section_contents(const struct us_elf *elf, const struct us_elf_section *section,
                                   struct us_diagnostics *diagnostics)
{
    struct us_file file = {0};
    if (!section)
        return file;
    struct us_cursor cursor = us_cursor_over(section->bytes, elf->big_endian);
    uint32_t method = ELFCOMPRESS_ZLIB;
    uint64_t size;
    if (section->flags & SHF_COMPRESSED) {
        method = us_read_u32(&cursor);
        us_cursor_skip(&cursor, elf->is_64_bit ? 4 : 0);
        size = us_elf_read_word(elf, &cursor);
        (void)us_elf_read_word(elf, &cursor); /* alignment */
    } else if (!strncmp(section->name, ".zdebug_", strlen(".zdebug_"))) {
        cursor.big_endian = true;
        us_cursor_skip(&cursor, strlen("ZLIB"));
        size = us_read_u64(&cursor);
    } else {
        return (struct us_file){.bytes = section->bytes};
    }
    struct us_bytes packed = us_read_bytes(&cursor, us_cursor_left(&cursor));
    const char *cause =
        cursor.failed ? "is damaged" : expand(&file, method, packed, size, diagnostics);
    us_file_page_out(us_elf_file(elf), packed);
    if (cause)
        us_warn(&diagnostics->warnings, "%s: section %s %s; going on without it", elf->name,
                section->name, cause);
    return file;
}

static lzma_ret expand_xz(struct us_file *file, struct us_bytes packed)
{
    US_VEC(uint8_t) plain = {0};
    lzma_stream stream = {.next_in = packed.data, .avail_in = packed.size};
    lzma_ret result = lzma_stream_decoder(&stream, XZ_MEMORY, 0);
    while (result == LZMA_OK && plain.count <= size_limit(packed)) {
        if (!us_vec_reserve(&plain, plain.count + packed.size)) {
            result = LZMA_MEM_ERROR;
            break;
        }
        stream.next_out = plain.items + plain.count;
        stream.avail_out = plain.capacity - plain.count;
        result = lzma_code(&stream, LZMA_FINISH);
        plain.count = (size_t)stream.total_out;
    }
    lzma_end(&stream);
    *file = (struct us_file){.bytes = {plain.items, plain.count}, .storage = US_FILE_ALLOCATED};
    return result;
}

struct us_elf *us_mini_debug_info(const struct us_elf *elf, struct us_diagnostics *diagnostics)
{
    const struct us_elf_section *section = us_elf_section(elf, ".gnu_debugdata");
    if (!section)
        return NULL;
    struct us_file file;
    lzma_ret result = expand_xz(&file, section->bytes);
    if (result == LZMA_STREAM_END)
        return us_elf_open(&file, elf->name, diagnostics);
    us_file_close(&file);
    if (result == LZMA_MEM_ERROR)
        us_no_memory(diagnostics);
    else
        us_warn(&diagnostics->warnings, "%s: section %s %s; going on without it", elf->name,
                section->name, result == LZMA_OK ? "would expand past the limit" : "is damaged");
    return NULL;
}
