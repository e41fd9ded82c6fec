/* Reads the input as an ELF file with debug information, and as kallsyms, a JIT map and a jitdump.
 */
#include "object/elf_code.h"
#include "object/jit/growth.h"
#include "object/kernel/kallsyms.h"
#include "object/object.h"
#include "object/symbols/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { PROBES = 48, MAX_SECTIONS = 40 };

/* Demangling reads the whole name, so a sanitizer sees one that does not end. */
static void use_name(const char *name)
{
    struct us_arena arena = {0};
    if (name && !us_demangle(&arena, name))
        abort();
    us_arena_free(&arena);
}

static void probe(struct us_object *object, uint64_t address)
{
    struct us_code_address at = {.address = address};
    struct us_symbol symbol;
    if (us_object_symbol(object, at, &symbol)) {
        if (!symbol.name)
            abort();
        use_name(symbol.name);
    }
    struct us_source_line lines[US_MAX_INLINE_DEPTH];
    for (size_t i = us_object_source(object, at, true, lines); i; i--) {
        use_name(lines[i - 1].function);
        use_name(lines[i - 1].file);
    }
}

static void read_elf(struct us_store *store, struct us_bytes bytes, struct us_diagnostics *trouble)
{
    struct us_elf *elf = us_elf_open(&(struct us_file){.bytes = bytes}, "input", trouble);
    struct us_object *object = us_store_object(store, &(struct us_object_key){.path = "/input"});
    struct us_elf_code *code = (struct us_elf_code *)object;
    if (!elf || !object || !us_once_begin(&code->binary_found)) {
        us_elf_close(elf);
        return;
    }
    us_elf_code_settle(code, (struct us_found_file){.elf = elf});
    uint64_t bias;
    us_object_bias(object, 0x10000, 0x10000, 0, &bias);
    const struct us_module *module = us_object_module(object);
    if (module)
        module->debug_frame(module->owner);
    probe(object, elf->entry);
    for (size_t i = 0; i < elf->sections.count && i < MAX_SECTIONS; i++) {
        const struct us_elf_section *section = &elf->sections.items[i];
        for (uint64_t step = 0; section->flags & SHF_EXECINSTR && step < PROBES; step++)
            probe(object, section->address + section->size * step / PROBES);
    }
}

static void read_kallsyms(struct us_bytes bytes)
{
    struct us_kallsyms kallsyms;
    us_kallsyms_load(&kallsyms, bytes);
    uint64_t address;
    us_kallsyms_address(&kallsyms, "_text", &address);
    us_kallsyms_module_start(&kallsyms, "module", &address);
    for (size_t i = 0; i < kallsyms.ranges.count && i < PROBES; i++) {
        struct us_kallsyms_entry entry;
        address = kallsyms.ranges.items[i].start;
        if (!us_kallsyms_find(&kallsyms, address, &entry) || entry.address != address)
            abort();
    }
    us_kallsyms_free(&kallsyms);
}

static void read_jit(struct us_bytes bytes, struct us_diagnostics *trouble)
{
    struct us_jit_table table = {0};
    struct us_jit_reader reader = {"input", .timed = true};
    us_read_jit_map(&table, &reader, bytes, trouble);
    us_jit_reader_reset(&reader);
    us_read_dated_jit_map(&table, &reader, bytes, bytes, trouble);
    us_jit_reader_reset(&reader);
    us_read_jitdump(&table, &reader, (struct us_bytes){bytes.data, bytes.size / 2}, trouble);
    us_read_jitdump(&table, &reader, bytes, trouble);
    us_jit_reader_reset(&reader);
    for (size_t i = 0; i < table.history.codes.count && i < PROBES; i++) {
        uint64_t address = table.history.codes.items[i].start;
        const struct us_named_code *code = us_code_history_code(
            &table.history, us_code_history_version(&table.history, address, UINT64_MAX));
        if (!code)
            continue;
        if (address - code->start >= code->size)
            abort();
        use_name(code->name);
        const struct us_jit_line *line = us_jit_table_line(&table, code, address);
        use_name(line ? line->file : NULL);
    }
    us_jit_table_free(&table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Nothing is under this root, so the input can lead to no other file. */
    struct us_store_options options = {.symfs = "/proc/self/fdinfo", .sealed = true};
    struct us_error error;
    struct us_store *store = us_store_create(&options, &error);
    if (!store)
        abort();
    struct us_diagnostics trouble = {0};
    struct us_bytes bytes = {data, size};
    if (size >= SELFMAG && !memcmp(data, ELFMAG, SELFMAG)) {
        read_elf(store, bytes, &trouble);
    } else {
        read_kallsyms(bytes);
        read_jit(bytes, &trouble);
    }
    us_store_destroy(store);
    return 0;
}
