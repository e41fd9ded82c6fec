/* An ELF file of any class and byte order, read in place from memory. */
#ifndef US_ELF_ELF_H
#define US_ELF_ELF_H

#include "base/build_id.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

#include <elf.h>

struct us_elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
    struct us_bytes bytes; /* as much as the file holds */
};

struct us_elf_section {
    const char *name;
    uint32_t type, link, info;
    uint64_t flags, address, size, alignment;
    struct us_bytes bytes; /* empty unless the file holds all of it */
};

struct us_elf {
    struct us_bytes bytes;
    const char *name; /* for messages */
    bool is_64_bit, big_endian;
    bool cut_short; /* within its program headers, or what they load */
    uint16_t type, machine;
    uint32_t flags;
    uint64_t entry;
    uint64_t extent; /* of `bytes`: what the headers account for */
    struct us_build_id build_id;
    US_VEC(struct us_elf_segment) segments;
    US_VEC(struct us_elf_section) sections;
};

struct us_elf_symbol {
    uint32_t name;
    uint8_t type, binding, visibility, other;
    uint16_t section;
    uint64_t value, size;
};

/* A symbol table with its strings. */
struct us_elf_symbols {
    const struct us_elf *elf;
    struct us_bytes entries, strings;
    size_t count;
};

/* Each borrows its arguments and fills `elf`, which must be released even on failure. */
bool us_elf_parse(struct us_elf *elf, struct us_bytes bytes, const char *name,
                  struct us_error *error);
/* From the program headers of a module that this process has loaded `bias` bytes up. It has no
 * sections, and only the segments that can be read. False when memory runs out. */
bool us_elf_parse_loaded(struct us_elf *elf, struct us_bytes headers, uintptr_t bias,
                         bool with_writable);
void us_elf_release(struct us_elf *elf);

/* These return null when there is none. The first two pass over sections without contents. */
const struct us_elf_section *us_elf_section(const struct us_elf *elf, const char *name);
const struct us_elf_section *us_elf_section_of_type(const struct us_elf *elf, uint32_t type);
const struct us_elf_section *us_elf_section_at(const struct us_elf *elf, size_t index);
const struct us_elf_segment *us_elf_segment(const struct us_elf *elf, uint32_t type);

/* What is loaded from `address` to the end of its segment. */
struct us_bytes us_elf_loaded(const struct us_elf *elf, uint64_t address);
/* False for a separate debug file, whose code sections are hollow. */
bool us_elf_has_code(const struct us_elf *elf);

static inline uint64_t us_elf_read_word(const struct us_elf *elf, struct us_cursor *cursor)
{
    return elf->is_64_bit ? us_read_u64(cursor) : us_read_u32(cursor);
}

/* Empty when `table` is null. */
struct us_elf_symbols us_elf_symbols(const struct us_elf *elf, const struct us_elf_section *table);
/* `index` is below the table's count. */
struct us_elf_symbol us_elf_symbol(const struct us_elf_symbols *table, size_t index);

/* The NUL-terminated string at `offset`; null when there is none. */
const char *us_string_at(struct us_bytes strings, uint64_t offset);
/* The contents of the first note of this owner and type; empty when there is none. */
struct us_bytes us_elf_note(const struct us_elf *elf, const char *owner, uint32_t type);
/* The build id in a run of notes; none when they have none. */
struct us_build_id us_notes_build_id(struct us_bytes notes, bool big_endian);
struct us_build_id us_build_id_of(struct us_bytes bytes);

/* The value of a tag in the dynamic segment; zero when it is absent. */
uint64_t us_elf_dynamic_value(const struct us_elf *elf, uint64_t wanted);

#endif
