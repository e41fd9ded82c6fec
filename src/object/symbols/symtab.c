#include "object/symbols/symtab.h"

#include "arch/function_code.h"
#include "elfio/inflate.h"
#include "object/symbols/demangle.h"

#include <stdatomic.h>

/* A range's item is a table's number and an index in it. */
enum { INDEX_BITS = 30, MAX_INDEX = (1 << INDEX_BITS) - 1 };

/* Bytes of code that are read for one symbol. */
enum { LONGEST_READ = 1 << 14, LONGEST_RESOLVER = 1 << 11, MAX_RESOLVERS = 4096 };

/* The alias that was chosen for a range. Threads that fill one write the same, and the name last.
 */
struct us_choice {
    _Atomic(const char *) name;
    _Atomic uint32_t size, isa;
};

static const struct us_elf_symbols *table_of(const struct us_symtab *symtab, uint32_t item)
{
    return &symtab->tables[item >> INDEX_BITS];
}

static struct us_elf_symbol symbol_of(const struct us_symtab *symtab, uint32_t item)
{
    return us_elf_symbol(table_of(symtab, item), item & MAX_INDEX);
}

const struct us_elf_section *us_descriptors(const struct us_elf *binary, const struct us_arch *arch)
{
    return arch && arch->has_descriptors ? us_elf_section(binary, ".opd") : NULL;
}

uint64_t us_code_of_function(const struct us_elf *binary, const struct us_elf_section *descriptors,
                             uint64_t value)
{
    if (!descriptors)
        return value;
    struct us_cursor cursor = us_cursor_over(descriptors->bytes, binary->big_endian);
    us_cursor_seek(&cursor, value - descriptors->address);
    uint64_t code = us_elf_read_word(binary, &cursor);
    return cursor.failed ? value : code;
}

static bool is_function(struct us_elf_symbol symbol)
{
    return symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
}

/* Assembly often leaves its functions untyped. "$a", "$x" and the like only mark kinds of code. */
static bool is_label(const struct us_elf_symbols *table, struct us_elf_symbol symbol)
{
    const struct us_elf_section *section = us_elf_section_at(table->elf, symbol.section);
    if ((symbol.type != STT_NOTYPE && symbol.type != STT_OBJECT) || !section ||
        !(section->flags & SHF_EXECINSTR))
        return false;
    const char *name = us_string_at(table->strings, symbol.name);
    return name[0] != '$' && strncmp(name, ".L", 2) != 0 &&
           (symbol.size || (symbol.visibility != STV_HIDDEN && symbol.visibility != STV_INTERNAL));
}

/* A relocatable file (a kernel module) is known by offsets into its .text. */
static bool is_placed(const struct us_elf *elf, struct us_elf_symbol symbol)
{
    if (elf->type != ET_REL)
        return symbol.section != SHN_UNDEF && symbol.section != SHN_ABS;
    const struct us_elf_section *section = us_elf_section_at(elf, symbol.section);
    return section && !strcmp(section->name, ".text");
}

static bool add_table(struct us_symtab *symtab, const struct us_elf *elf, uint32_t type,
                      bool *has_indirect)
{
    struct us_elf_symbols table = us_elf_symbols(elf, us_elf_section_of_type(elf, type));
    if (!table.count || table.count > MAX_INDEX)
        return true;
    if (!us_vec_reserve(&symtab->ranges, symtab->ranges.count + table.count))
        return false;
    uint32_t number = (uint32_t)symtab->table_count++;
    symtab->tables[number] = table;
    for (uint32_t i = 0; i < table.count; i++) {
        struct us_elf_symbol symbol = us_elf_symbol(&table, i);
        if (symbol.type == STT_FILE && !us_vec_push(&symtab->files, number << INDEX_BITS | i))
            return false;
        if (!symbol.name || symbol.name >= table.strings.size || !is_placed(elf, symbol))
            continue;
        uint64_t start = symbol.value;
        *has_indirect |= symbol.type == STT_GNU_IFUNC;
        if (is_function(symbol))
            start = us_code_of_function(symtab->binary, symtab->descriptors, start);
        else if (!is_label(&table, symbol))
            continue;
        if (symbol.binding == STB_LOCAL && type == SHT_SYMTAB)
            symtab->is_thinned = false;
        symtab->ranges.items[symtab->ranges.count++] =
            us_range_of(start & ~symtab->isa_bit, symbol.size, number << INDEX_BITS | i);
    }
    return true;
}

/* A symbol without a size inside one that has a size is a place in that function. */
static void drop_inner_labels(us_ranges *ranges)
{
    size_t kept = 0;
    uint64_t covered = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct us_range range = ranges->items[i];
        if (!range.size && range.start < covered && ranges->items[kept - 1].start != range.start)
            continue;
        if (range.size && range.start + range.size > covered)
            covered = range.start + range.size;
        ranges->items[kept++] = range;
    }
    ranges->count = kept;
}

static bool is_compact(const struct us_symtab *symtab, struct us_elf_symbol symbol)
{
    return symtab->isa_bit &&
           (symbol.value & 1 || symbol.other & symtab->arch->compact_symbol_mark);
}

/* Empty when the file lacks the code, or its CPU is unknown. */
static struct us_code code_of(const struct us_symtab *symtab, const struct us_range *range)
{
    struct us_code code = {.arch = symtab->arch,
                           .address = range->start,
                           .compact = is_compact(symtab, symbol_of(symtab, range->item))};
    if (symtab->arch)
        code.bytes = us_elf_loaded(symtab->binary, range->start);
    return code;
}

static bool find_implementations(struct us_symtab *symtab)
{
    const struct us_range *last = NULL;
    for (uint32_t i = 0, read = 0; i < symtab->ranges.count && read < MAX_RESOLVERS; i++) {
        const struct us_range *range = &symtab->ranges.items[i];
        if (symbol_of(symtab, range->item).type != STT_GNU_IFUNC || !range->size ||
            range->size > LONGEST_RESOLVER || (last && last->start == range->start))
            continue;
        last = range;
        read++;
        uint64_t constants[US_MAX_ALIASES];
        struct us_code code = code_of(symtab, range);
        size_t count =
            code.bytes.size ? us_code_constants(code, range->size, constants, US_MAX_ALIASES) : 0;
        while (count--)
            if (!us_vec_push(&symtab->implementations,
                             (struct us_range){constants[count] & ~symtab->isa_bit, 1, i}))
                return false;
    }
    return us_ranges_sort(&symtab->implementations);
}

static bool mentions(const struct us_elf *elf, uint32_t type, const char *text)
{
    struct us_bytes strings = us_elf_symbols(elf, us_elf_section_of_type(elf, type)).strings;
    return strings.size && memmem(strings.data, strings.size, text, strlen(text));
}

/* GNAT's binder writes a unit called "b~MAIN.adb", and its libraries call the runtime. */
static bool has_ada(const struct us_symtab *symtab)
{
    for (size_t i = 0; i < symtab->files.count; i++) {
        uint32_t item = symtab->files.items[i];
        const char *file =
            us_string_at(table_of(symtab, item)->strings, symbol_of(symtab, item).name);
        const char *dot = file ? strrchr(file, '.') : NULL;
        if (dot && strcmp(dot, ".adb") == 0)
            return true;
    }
    return !symtab->files.count && mentions(symtab->binary, SHT_DYNSYM, "__gnat_");
}

void us_symtab_load(struct us_symtab *symtab, const struct us_elf *binary,
                    const struct us_elf *debug, struct us_diagnostics *diagnostics)
{
    const struct us_arch *arch =
        us_arch_by_elf(binary->machine, binary->is_64_bit, binary->big_endian);
    *symtab = (struct us_symtab){.binary = binary,
                                 .descriptors = us_descriptors(binary, arch),
                                 .isa_bit = arch && us_has_compact_bit(arch),
                                 .arch = arch,
                                 .is_thinned = true,
                                 .has_go = us_elf_section(binary, ".go.buildinfo")};
    bool has_indirect = false;
    const struct us_elf *full = us_elf_section_of_type(debug, SHT_SYMTAB) ? debug : binary;
    if (!us_elf_section_of_type(full, SHT_SYMTAB))
        full = symtab->mini_debug_info = us_mini_debug_info(binary, diagnostics);
    /* A debug file has every symbol; any other table may have been thinned. */
    if ((full && !add_table(symtab, full, SHT_SYMTAB, &has_indirect)) ||
        ((!full || full != debug) && !add_table(symtab, binary, SHT_DYNSYM, &has_indirect)) ||
        !us_ranges_sort(&symtab->ranges) ||
        !(symtab->choices = calloc(symtab->ranges.count + 1, sizeof *symtab->choices))) {
        us_vec_free(&symtab->ranges);
        us_no_memory(diagnostics);
    }
    drop_inner_labels(&symtab->ranges);
    if (has_indirect && !find_implementations(symtab))
        us_no_memory(diagnostics);
    symtab->has_ada = has_ada(symtab);
}

void us_symtab_free(struct us_symtab *symtab)
{
    us_vec_free(&symtab->ranges);
    free(symtab->choices);
    us_vec_free(&symtab->implementations);
    us_vec_free(&symtab->files);
    us_elf_close(symtab->mini_debug_info);
}

struct alias {
    const struct us_range *range;
    struct us_elf_symbol symbol;
    const char *name;
    bool has_extent;
};

static bool reads_better(const char *name, const char *other, struct us_diagnostics *diagnostics)
{
    if (!strcmp(name, other))
        return false;
    struct us_arena arena = {0};
    name = us_demangle(&arena, name);
    other = us_demangle(&arena, other);
    bool better;
    if (!name || !other)
        better = us_no_memory(diagnostics);
    else if (strspn(name, "_") != strspn(other, "_"))
        better = strspn(name, "_") < strspn(other, "_");
    else
        better = strlen(name) > strlen(other);
    us_arena_free(&arena);
    return better;
}

/* perf's order: having a size or else an extent, not weak, global, fewer leading underscores, the
 * longer name. */
static bool outranks(const struct alias *alias, const struct alias *best,
                     struct us_diagnostics *diagnostics)
{
    if (!alias->range->size != !best->range->size)
        return alias->range->size;
    if (alias->has_extent != best->has_extent)
        return alias->has_extent;
    uint8_t binding = alias->symbol.binding, other = best->symbol.binding;
    if ((binding == STB_WEAK) != (other == STB_WEAK))
        return other == STB_WEAK;
    if ((binding == STB_GLOBAL) != (other == STB_GLOBAL))
        return binding == STB_GLOBAL;
    return reads_better(alias->name, best->name, diagnostics);
}

/* Among the symbols that start where `last` does; perf gives only the last of a table's sizeless
 * ones an extent. `size` becomes the largest that any of them states. */
static struct alias best_alias(const struct us_symtab *symtab, const struct us_range *last,
                               bool only_indirect, uint64_t *size,
                               struct us_diagnostics *diagnostics)
{
    const struct us_range *first = last, *end = symtab->ranges.items + symtab->ranges.count;
    while (first > symtab->ranges.items && first[-1].start == last->start &&
           last - first < US_MAX_ALIASES - 1)
        first--;
    while (last + 1 < end && last[1].start == last->start && last - first < US_MAX_ALIASES - 1)
        last++;
    struct alias best = {0};
    *size = 0;
    for (const struct us_range *range = first; range <= last; range++) {
        struct alias alias = {.range = range, .symbol = symbol_of(symtab, range->item)};
        alias.name = us_string_at(table_of(symtab, range->item)->strings, alias.symbol.name);
        alias.has_extent = range->size || range == last ||
                           table_of(symtab, range->item) != table_of(symtab, range[1].item);
        if (alias.name && (!only_indirect || alias.symbol.type == STT_GNU_IFUNC) &&
            (!best.name || outranks(&alias, &best, diagnostics)))
            best = alias;
        *size = range->size > *size ? range->size : *size;
    }
    return best;
}

static bool section_holds(const struct us_symtab *symtab, const struct us_range *range,
                          uint64_t address)
{
    const struct us_elf *elf = table_of(symtab, range->item)->elf;
    const struct us_elf_section *section =
        us_elf_section_at(elf, symbol_of(symtab, range->item).section);
    if (section && range->start - section->address <= section->size)
        return address - section->address < section->size;
    /* The symbol is in a descriptor, or the file has no sections. */
    return address - range->start < us_elf_loaded(symtab->binary, range->start).size;
}

/* Code that nothing names may follow an exported function. */
static bool code_reaches(const struct us_symtab *symtab, const struct us_range *range,
                         uint64_t address)
{
    struct us_code code = code_of(symtab, range);
    if (!symtab->is_thinned || !code.bytes.size)
        return true;
    bool is_last = range + 1 == symtab->ranges.items + symtab->ranges.count;
    uint64_t limit = is_last ? LONGEST_READ : range[1].start - range->start;
    limit = limit < LONGEST_READ ? limit : LONGEST_READ;
    return address - range->start < limit && address - range->start < us_code_reach(code, limit);
}

static struct us_function function_at(const struct us_symtab *symtab, const struct us_range *range,
                                      struct us_diagnostics *diagnostics)
{
    struct us_choice *choice = &symtab->choices[range - symtab->ranges.items];
    struct us_function function = {
        .start = range->start, .name = atomic_load_explicit(&choice->name, memory_order_acquire)};
    if (function.name) {
        function.size = atomic_load_explicit(&choice->size, memory_order_relaxed);
        function.isa = atomic_load_explicit(&choice->isa, memory_order_relaxed);
        return function;
    }
    struct alias alias = best_alias(symtab, range, false, &function.size, diagnostics);
    if (!symtab->isa_bit || is_function(alias.symbol))
        function.isa = is_compact(symtab, alias.symbol) ? US_ISA_COMPACT : US_ISA_PRIMARY;
    atomic_store_explicit(&choice->size, (uint32_t)function.size, memory_order_relaxed);
    atomic_store_explicit(&choice->isa, function.isa, memory_order_relaxed);
    atomic_store_explicit(&choice->name, function.name = alias.name, memory_order_release);
    return function;
}

bool us_symtab_find(const struct us_symtab *symtab, uint64_t address, struct us_function *function,
                    struct us_diagnostics *diagnostics)
{
    size_t count = us_ranges_upto(&symtab->ranges, address);
    const struct us_range *range = us_ranges_look_back(&symtab->ranges, count, address);
    if (!range) {
        range = count ? &symtab->ranges.items[count - 1] : NULL;
        if (!range || range->size || !section_holds(symtab, range, address) ||
            !code_reaches(symtab, range, address))
            return false;
    }
    struct us_function found = function_at(symtab, range, diagnostics);
    if (!found.name || (found.size && address - range->start >= found.size))
        return false;
    *function = found;
    return true;
}

const char *us_symtab_indirect(const struct us_symtab *symtab, uint64_t address,
                               struct us_diagnostics *diagnostics)
{
    size_t count = us_ranges_upto(&symtab->ranges, address);
    uint64_t size;
    return count && symtab->ranges.items[count - 1].start == address
               ? best_alias(symtab, &symtab->ranges.items[count - 1], true, &size, diagnostics).name
               : NULL;
}

/* The ranges that start at an address end at the result. */
static size_t ranges_at(const us_ranges *ranges, uint64_t start, size_t *count)
{
    size_t end = us_ranges_upto(ranges, start);
    *count = 0;
    while (*count < end && *count < US_MAX_ALIASES &&
           ranges->items[end - *count - 1].start == start)
        ++*count;
    return end;
}

/* .symtab spells the version out; .dynsym has it in a table of its own. */
static bool is_obsolete(const struct us_symtab *symtab, uint32_t item, const char *name)
{
    enum { VERSION_HIDDEN = 0x8000 };
    const char *version = strchr(name, '@');
    const struct us_elf_section *dynamic = us_elf_section_of_type(symtab->binary, SHT_DYNSYM);
    const struct us_elf_section *versions = us_elf_section_of_type(symtab->binary, SHT_GNU_versym);
    if (!dynamic || !versions || table_of(symtab, item)->entries.data != dynamic->bytes.data)
        return version && version[1] != '@';
    struct us_cursor cursor = us_cursor_over(versions->bytes, symtab->binary->big_endian);
    us_cursor_seek(&cursor, (uint64_t)(item & MAX_INDEX) * 2);
    return us_read_u16(&cursor) & VERSION_HIDDEN;
}

size_t us_symtab_aliases(const struct us_symtab *symtab, uint64_t start,
                         struct us_alias aliases[US_MAX_ALIASES])
{
    size_t count, named = 0, end = ranges_at(&symtab->ranges, start, &count);
    for (size_t i = end - count; i < end; i++) {
        uint32_t item = symtab->ranges.items[i].item;
        struct us_elf_symbol symbol = symbol_of(symtab, item);
        const char *name = us_string_at(table_of(symtab, item)->strings, symbol.name);
        if (name)
            aliases[named++] =
                (struct us_alias){.name = name,
                                  .size = symbol.size,
                                  .binding = symbol.binding,
                                  .is_function = is_function(symbol),
                                  .indirect = symbol.type == STT_GNU_IFUNC,
                                  .obsolete = count > 1 && is_obsolete(symtab, item, name)};
    }
    return named;
}

size_t us_symtab_resolvers(const struct us_symtab *symtab, uint64_t start,
                           uint64_t resolvers[US_MAX_ALIASES])
{
    size_t count, end = ranges_at(&symtab->implementations, start, &count);
    for (size_t i = 0; i < count; i++)
        resolvers[i] = symtab->ranges.items[symtab->implementations.items[end - 1 - i].item].start;
    return count;
}

const char *us_symtab_file(const struct us_symtab *symtab, uint64_t start, uint32_t *unit)
{
    size_t count, end = ranges_at(&symtab->ranges, start, &count);
    uint32_t item = 0;
    for (size_t i = end - count; i < end; i++) {
        item = symtab->ranges.items[i].item;
        struct us_elf_symbol symbol = symbol_of(symtab, item);
        if (symbol.binding != STB_LOCAL || symbol.visibility != STV_DEFAULT)
            return NULL;
    }
    /* A file's symbol comes before its local ones. */
    size_t low = 0, high = symtab->files.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symtab->files.items[middle] < item)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;
    item = symtab->files.items[low - 1];
    const char *file = us_string_at(table_of(symtab, item)->strings, symbol_of(symtab, item).name);
    if (!file || !*file || *file == '<')
        return NULL;
    *unit = (uint32_t)low;
    return file;
}

bool us_symtab_address(const struct us_symtab *symtab, const char *name, uint64_t *address)
{
    for (const struct us_elf_symbols *table = symtab->tables;
         table < symtab->tables + symtab->table_count; table++) {
        for (size_t i = 0; i < table->count; i++) {
            struct us_elf_symbol symbol = us_elf_symbol(table, i);
            const char *text = us_string_at(table->strings, symbol.name);
            if (symbol.section != SHN_UNDEF && text && !strcmp(text, name)) {
                *address = symbol.value;
                return true;
            }
        }
    }
    return false;
}
