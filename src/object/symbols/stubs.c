#include "object/symbols/stubs.h"

#include "arch/symbols.h"

/* Stubs among the functions are only looked for this near an address. */
enum { WINDOW = 64 };

/* The relocations of the PLT are few; the others are indexed only when those do not do. */
enum { OF_PLT, OTHERS, GROUPS };

static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
enum { SECTIONS = US_COUNT_OF(stub_sections) };

struct us_stubs {
    const struct us_elf *binary;
    const struct us_arch *arch;
    const struct us_symtab *symtab;
    struct us_diagnostics *diagnostics;
    uint64_t got;
    const struct us_elf_section *sections[SECTIONS]; /* each may be null */
    bool scanned;
    us_ranges stubs; /* an item is an index in `slots` */
    US_VEC(uint64_t) slots;
    us_ranges relocations[GROUPS]; /* by slot; `size` is the section, `item` the index in it */
    bool indexed[GROUPS];
    us_ranges imports; /* the stubs whose addresses .dynsym gives; an item is an index in that */
    bool imports_indexed;
};

struct relocation {
    uint64_t slot, symbol, addend;
};

/* Each stub runs to the next, which takes in the code for lazy binding. */
static bool scan_section(struct us_stubs *stubs, const struct us_elf_section *section)
{
    struct us_stub_scan scan = {stubs->arch, section->bytes, section->address, stubs->got, 0};
    uint64_t end = section->address + section->bytes.size;
    for (struct us_stub stub; us_next_stub(&scan, &stub);)
        if (!us_vec_push(&stubs->stubs,
                         us_range_of(stub.start, end - stub.start, (uint32_t)stubs->slots.count)) ||
            !us_vec_push(&stubs->slots, stub.slot))
            return false;
    return true;
}

struct us_stubs *us_stubs_load(const struct us_elf *binary, const struct us_arch *arch,
                               const struct us_symtab *symtab, struct us_diagnostics *diagnostics)
{
    struct us_stubs *stubs = malloc(sizeof *stubs);
    if (!stubs) {
        us_no_memory(diagnostics);
        return NULL;
    }
    *stubs = (struct us_stubs){binary, arch, symtab, diagnostics,
                               .got = us_elf_dynamic_value(binary, DT_PLTGOT)};
    if (arch->stubs_in_text) {
        const struct us_elf_section *got = us_elf_section(binary, ".got");
        stubs->got = got ? got->address : 0;
        stubs->sections[0] = us_elf_section(binary, ".text");
    }
    for (size_t i = 0; !arch->stubs_in_text && i < SECTIONS; i++)
        stubs->sections[i] = us_elf_section(binary, stub_sections[i]);
    return stubs;
}

void us_stubs_free(struct us_stubs *stubs)
{
    if (!stubs)
        return;
    us_vec_free(&stubs->stubs);
    us_vec_free(&stubs->slots);
    us_vec_free(&stubs->imports);
    for (size_t group = 0; group < GROUPS; group++)
        us_vec_free(&stubs->relocations[group]);
    free(stubs);
}

static bool find_in_plt(struct us_stubs *stubs, uint64_t address, struct us_stub *stub)
{
    if (!stubs->scanned) {
        bool scanned = stubs->scanned = true;
        for (size_t i = 0; scanned && i < SECTIONS; i++)
            scanned = !stubs->sections[i] || scan_section(stubs, stubs->sections[i]);
        if (!scanned || !us_ranges_sort(&stubs->stubs)) {
            us_vec_free(&stubs->stubs);
            return us_no_memory(stubs->diagnostics);
        }
    }
    const struct us_range *range = us_ranges_find(&stubs->stubs, address);
    if (range)
        *stub = (struct us_stub){.start = range->start, .slot = stubs->slots.items[range->item]};
    return range;
}

static bool find_in_text(const struct us_stubs *stubs, const struct us_elf_section *text,
                         uint64_t address, struct us_stub *stub)
{
    size_t offset = (size_t)(address - text->address) & ~(size_t)3;
    struct us_stub_scan scan = {stubs->arch, text->bytes, text->address, stubs->got,
                                offset > WINDOW ? offset - WINDOW : 0};
    if (scan.code.size - offset > WINDOW)
        scan.code.size = offset + WINDOW;
    while (us_next_stub(&scan, stub))
        if (address >= stub->start && address < stub->end)
            return true;
    return false;
}

static bool find_stub(struct us_stubs *stubs, uint64_t address, struct us_stub *stub)
{
    for (size_t i = 0; i < SECTIONS; i++) {
        const struct us_elf_section *section = stubs->sections[i];
        if (section && address - section->address < section->bytes.size)
            return stubs->arch->stubs_in_text ? find_in_text(stubs, section, address, stub)
                                              : find_in_plt(stubs, address, stub);
    }
    return false;
}

static size_t relocation_size(const struct us_elf *elf, const struct us_elf_section *section)
{
    return (size_t)(elf->is_64_bit ? 8 : 4) * (section->type == SHT_RELA ? 3 : 2);
}

static struct relocation relocation_at(const struct us_stubs *stubs,
                                       const struct us_elf_section *section, uint64_t index)
{
    const struct us_elf *elf = stubs->binary;
    struct us_cursor cursor = us_cursor_over(section->bytes, elf->big_endian);
    us_cursor_seek(&cursor, index * relocation_size(elf, section));
    struct relocation relocation = {.slot = us_elf_read_word(elf, &cursor)};
    uint64_t info = us_elf_read_word(elf, &cursor);
    relocation.symbol = stubs->arch->symbol_leads_relocation && !elf->big_endian
                            ? (uint32_t)info
                            : info >> (elf->is_64_bit ? 32 : 8);
    if (section->type == SHT_REL && !relocation.symbol)
        cursor = us_cursor_over(us_elf_loaded(elf, relocation.slot), elf->big_endian);
    relocation.addend = us_elf_read_word(elf, &cursor);
    return relocation;
}

static bool index_relocations(const struct us_stubs *stubs, size_t group, us_ranges *index)
{
    const struct us_elf *elf = stubs->binary;
    size_t budget = elf->bytes.size; /* sections that overlap are not read again and again */
    for (uint32_t number = 0; number < elf->sections.count; number++) {
        const struct us_elf_section *section = &elf->sections.items[number];
        if ((section->type != SHT_REL && section->type != SHT_RELA) ||
            !(section->flags & SHF_ALLOC) || section->bytes.size > budget ||
            (strstr(section->name, "plt") ? OF_PLT : OTHERS) != group)
            continue;
        budget -= section->bytes.size;
        size_t count = section->bytes.size / relocation_size(elf, section);
        for (uint32_t i = 0; i < count && i < UINT32_MAX; i++)
            if (!us_vec_push(index,
                             (struct us_range){relocation_at(stubs, section, i).slot, number, i}))
                return false;
    }
    return us_ranges_sort(index);
}

static const char *name_of_relocation(const struct us_stubs *stubs, const struct us_range *entry,
                                      uint64_t *target)
{
    const struct us_elf *elf = stubs->binary;
    const struct us_elf_section *section = &elf->sections.items[entry->size];
    struct relocation relocation = relocation_at(stubs, section, entry->item);
    if (relocation.symbol) {
        struct us_elf_symbols table = us_elf_symbols(elf, us_elf_section_at(elf, section->link));
        return relocation.symbol < table.count
                   ? us_string_at(table.strings,
                                  us_elf_symbol(&table, (size_t)relocation.symbol).name)
                   : NULL;
    }
    /* An indirect function, which is known by the address of its resolver. */
    *target = us_code_of_function(elf, stubs->symtab->descriptors, relocation.addend) &
              stubs->arch->code_mask;
    return us_symtab_indirect(stubs->symtab, *target, stubs->diagnostics);
}

const char *us_stubs_slot(struct us_stubs *stubs, uint64_t slot, uint64_t *target)
{
    for (size_t group = 0; group < GROUPS; group++) {
        us_ranges *index = &stubs->relocations[group];
        bool is_new = !stubs->indexed[group];
        stubs->indexed[group] = true;
        if (is_new && !index_relocations(stubs, group, index)) {
            us_vec_free(index);
            us_no_memory(stubs->diagnostics);
            return NULL;
        }
        size_t count = us_ranges_upto(index, slot);
        if (count && index->items[count - 1].start == slot)
            return name_of_relocation(stubs, &index->items[count - 1], target);
    }
    return NULL;
}

static bool index_imports(struct us_stubs *stubs, const struct us_elf_symbols *table)
{
    for (uint32_t i = 0; i < table->count && i < UINT32_MAX; i++) {
        struct us_elf_symbol symbol = us_elf_symbol(table, i);
        if (symbol.section != SHN_UNDEF || symbol.type != STT_FUNC || !symbol.value)
            continue;
        size_t length = us_stub_length(stubs->arch, us_elf_loaded(stubs->binary, symbol.value));
        if (length && !us_vec_push(&stubs->imports, us_range_of(symbol.value, length, i)))
            return false;
    }
    return us_ranges_sort(&stubs->imports);
}

/* Some stubs have no relocation. The function that they lead to is then an undefined symbol, whose
 * value is the stub's address. */
static const char *name_of_import(struct us_stubs *stubs, uint64_t address, struct us_stub *stub)
{
    const struct us_elf *elf = stubs->binary;
    struct us_elf_symbols table = us_elf_symbols(elf, us_elf_section_of_type(elf, SHT_DYNSYM));
    if (!stubs->imports_indexed && !index_imports(stubs, &table)) {
        us_vec_free(&stubs->imports);
        us_no_memory(stubs->diagnostics);
    }
    stubs->imports_indexed = true;
    const struct us_range *range = us_ranges_find(&stubs->imports, address);
    if (!range)
        return NULL;
    stub->start = range->start;
    return us_string_at(table.strings, us_elf_symbol(&table, range->item).name);
}

bool us_stubs_find(struct us_stubs *stubs, uint64_t address, struct us_arena *names,
                   struct us_symbol *symbol)
{
    struct us_stub stub;
    uint64_t target;
    if (!stubs)
        return false;
    const char *name = find_stub(stubs, address, &stub) ? us_stubs_slot(stubs, stub.slot, &target)
                                                        : name_of_import(stubs, address, &stub);
    if (!name || !name[0])
        return false;
    size_t length = strcspn(name, "@");
    char *whole = us_arena_alloc(names, length + sizeof "@plt");
    if (!whole)
        return us_no_memory(stubs->diagnostics);
    memcpy(mempcpy(whole, name, length), "@plt", sizeof "@plt");
    *symbol = (struct us_symbol){whole, stub.start};
    return true;
}
