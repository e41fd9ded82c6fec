#include "elf/exports.h"

struct span {
    uint64_t first, end;
};

/* The symbols that share the name's bucket in the GNU hash table. */
static struct span bucket_of(const struct us_elf *elf, uint64_t table, const char *name,
                             size_t length)
{
    uint32_t hash = 5381;
    for (size_t i = 0; i < length; i++)
        hash = hash * 33 + (uint8_t)name[i];
    struct us_cursor cursor = us_cursor_over(us_elf_loaded(elf, table), elf->big_endian);
    uint64_t buckets = us_read_u32(&cursor), unhashed = us_read_u32(&cursor);
    uint64_t filter_words = us_read_u32(&cursor);
    uint64_t start = 16 + filter_words * (elf->is_64_bit ? 8 : 4);
    if (!buckets)
        return (struct span){0};
    us_cursor_seek(&cursor, start + hash % buckets * 4);
    uint64_t first = us_read_u32(&cursor), last = first;
    if (!first || first < unhashed)
        return (struct span){0};
    us_cursor_seek(&cursor, start + (buckets + first - unhashed) * 4);
    while (!(us_read_u32(&cursor) & 1) && !cursor.failed)
        last++;
    return (struct span){first, last + 1};
}

bool us_elf_export(const struct us_elf *elf, const char *name, size_t length,
                   struct us_elf_symbol *found)
{
    struct us_elf_symbols symbols = us_elf_symbols(elf, us_elf_section_of_type(elf, SHT_DYNSYM));
    uint64_t table = us_elf_dynamic_value(elf, DT_GNU_HASH);
    struct span span = table ? bucket_of(elf, table, name, length) : (struct span){0, UINT64_MAX};
    *found = (struct us_elf_symbol){0};
    for (uint64_t i = span.first; i < span.end && i < symbols.count && found->type != STT_GNU_IFUNC;
         i++) {
        struct us_elf_symbol symbol = us_elf_symbol(&symbols, (size_t)i);
        const char *text = us_string_at(symbols.strings, symbol.name);
        if (symbol.section != SHN_UNDEF && text && strncmp(text, name, length) == 0 &&
            !text[length])
            *found = symbol;
    }
    return found->section != SHN_UNDEF;
}
