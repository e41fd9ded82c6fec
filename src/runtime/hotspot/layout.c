#include "runtime/hotspot/layout.h"

#include "base/error.h"

enum {
    OLDEST_VERSION = 11,
    NEWEST_VERSION = 25,
    MOST_ROWS = 4096, /* of any table */
    NAME_SIZE = 64,
};

enum {
    FIELDS,
    FIELD_STRIDE,
    FIELD_OWNER,
    FIELD_NAME,
    FIELD_TYPE,
    FIELD_OFFSET,
    FIELD_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
};

static const char *const table_symbols[US_JVM_TABLE_SYMBOLS] = {
    [FIELDS] = "gHotSpotVMStructs",
    [FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [FIELD_OWNER] = "gHotSpotVMStructEntryTypeNameOffset",
    [FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [FIELD_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
    [FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [TYPES] = "gHotSpotVMTypes",
    [TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

/* A fact may go by several names. An empty field stands for the type's size. */
static const struct source {
    enum us_jvm_fact fact;
    const char *type, *field;
} sources[] = {
    {US_JVM_VERSION, "Abstract_VM_Version", "_vm_major_version"},
    {US_JVM_HEAPS, "CodeCache", "_heaps"},
    {US_JVM_ARRAY_LENGTH, "GrowableArrayBase", "_len"},
    {US_JVM_ARRAY_LENGTH, "GenericGrowableArray", "_len"},
    {US_JVM_ARRAY_DATA, "GrowableArray<int>", "_data"},
    {US_JVM_HEAP_MEMORY, "CodeHeap", "_memory"},
    {US_JVM_HEAP_SEGMENT_MAP, "CodeHeap", "_segmap"},
    {US_JVM_HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size"},
    {US_JVM_SPACE_START, "VirtualSpace", "_low_boundary"},
    {US_JVM_SPACE_END, "VirtualSpace", "_high_boundary"},
    {US_JVM_BLOCK_USED, "HeapBlock::Header", "_used"},
    {US_JVM_SIZEOF_BLOCK, "HeapBlock", ""},
    {US_JVM_CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address"},
    {US_JVM_BLOB_NAME, "CodeBlob", "_name"},
    {US_JVM_BLOB_SIZE, "CodeBlob", "_size"},
    {US_JVM_BLOB_FRAME_SIZE, "CodeBlob", "_frame_size"},
    {US_JVM_BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset"},
    {US_JVM_BLOB_DATA, "CodeBlob", "_data_offset"},
    {US_JVM_BLOB_CODE_ADDRESS, "CodeBlob", "_code_begin"},
    {US_JVM_BLOB_CODE_OFFSET, "CodeBlob", "_code_offset"},
    {US_JVM_BLOB_MUTABLE_DATA, "CodeBlob", "_mutable_data"},
    {US_JVM_BLOB_RELOCATION_SIZE, "CodeBlob", "_relocation_size"},
    {US_JVM_NMETHOD_METHOD, "CompiledMethod", "_method"},
    {US_JVM_NMETHOD_METHOD, "nmethod", "_method"},
    {US_JVM_NMETHOD_ID, "nmethod", "_compile_id"},
    {US_JVM_NMETHOD_OSR_ENTRY, "nmethod", "_osr_entry_point"},
    {US_JVM_NMETHOD_STUBS, "nmethod", "_stub_offset"},
    {US_JVM_NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset"},
    {US_JVM_NMETHOD_PCS, "nmethod", "_scopes_pcs_offset"},
    {US_JVM_NMETHOD_IMMUTABLE_DATA, "nmethod", "_immutable_data"},
    {US_JVM_NMETHOD_SCOPES_ADDRESS, "CompiledMethod", "_scopes_data_begin"},
    {US_JVM_NMETHOD_SCOPES_OFFSET, "nmethod", "_scopes_data_offset"},
    {US_JVM_NMETHOD_DEPENDENCIES, "nmethod", "_dependencies_offset"},
    {US_JVM_NMETHOD_METADATA, "nmethod", "_metadata_offset"},
    {US_JVM_NMETHOD_DEOPT_ADDRESS, "CompiledMethod", "_deopt_handler_begin"},
    {US_JVM_NMETHOD_DEOPT_OFFSET, "nmethod", "_deopt_handler_offset"},
    {US_JVM_NMETHOD_HANDLE_DEOPT_ADDRESS, "CompiledMethod", "_deopt_mh_handler_begin"},
    {US_JVM_NMETHOD_HANDLE_DEOPT_OFFSET, "nmethod", "_deopt_mh_handler_offset"},
    {US_JVM_PC_OFFSET, "PcDesc", "_pc_offset"},
    {US_JVM_PC_SCOPE, "PcDesc", "_scope_decode_offset"},
    {US_JVM_SIZEOF_PC, "PcDesc", ""},
    {US_JVM_METHOD_CONSTANT_PART, "Method", "_constMethod"},
    {US_JVM_CONSTANT_PART_POOL, "ConstMethod", "_constants"},
    {US_JVM_CONSTANT_PART_WORDS, "ConstMethod", "_constMethod_size"},
    {US_JVM_CONSTANT_PART_FLAGS, "ConstMethod", "_flags"},
    {US_JVM_CONSTANT_PART_FLAGS, "ConstMethod", "_flags._flags"},
    {US_JVM_CONSTANT_PART_CODE_SIZE, "ConstMethod", "_code_size"},
    {US_JVM_CONSTANT_PART_NAME, "ConstMethod", "_name_index"},
    {US_JVM_CONSTANT_PART_SIGNATURE, "ConstMethod", "_signature_index"},
    {US_JVM_SIZEOF_CONSTANT_PART, "ConstMethod", ""},
    {US_JVM_POOL_CLASS, "ConstantPool", "_pool_holder"},
    {US_JVM_POOL_LENGTH, "ConstantPool", "_length"},
    {US_JVM_POOL_SOURCE_FILE, "ConstantPool", "_source_file_name_index"},
    {US_JVM_SIZEOF_POOL, "ConstantPool", ""},
    {US_JVM_CLASS_NAME, "Klass", "_name"},
    {US_JVM_CLASS_SOURCE_FILE, "InstanceKlass", "_source_file_name_index"},
    {US_JVM_SYMBOL_LENGTH, "Symbol", "_length"},
    {US_JVM_SYMBOL_TEXT, "Symbol", "_body"},
    {US_JVM_FLAGS, "JVMFlag", "flags"},
    {US_JVM_FLAG_COUNT, "JVMFlag", "numFlags"},
    {US_JVM_FLAG_NAME, "JVMFlag", "_name"},
    {US_JVM_FLAG_VALUE, "JVMFlag", "_addr"},
    {US_JVM_SIZEOF_FLAG, "JVMFlag", ""},
    {US_JVM_COUNTERS, "PerfMemory", "_start"},
    {US_JVM_CAN_REDEFINE, "JvmtiExport", "_can_hotswap_or_post_breakpoint"},
};

bool us_jvm_recognize(struct us_jvm *jvm, const struct us_exports *exports)
{
    for (size_t i = 0; i < US_JVM_TABLE_SYMBOLS; i++)
        if (!(jvm->table_symbols[i] = us_exports_address(exports, table_symbols[i])))
            return false;
    return true;
}

static uint8_t width_of(const char *type)
{
    static const struct {
        const char *type;
        uint8_t width;
    } narrow[] = {{"bool", 1},           {"u2", 2},  {"int16_t", 2}, {"uint16_t", 2},
                  {"unsigned short", 2}, {"int", 4}, {"u4", 4}};
    for (size_t i = 0; i < US_COUNT_OF(narrow); i++)
        if (!strcmp(type, narrow[i].type))
            return narrow[i].width;
    return sizeof(uint64_t);
}

static const struct source *find_source(const char *type, const char *field)
{
    for (const struct source *source = sources; source < sources + US_COUNT_OF(sources); source++)
        if (!strcmp(source->type, type) && !strcmp(source->field, field))
            return source;
    return NULL;
}

static bool read_text(struct us_remote *remote, uint64_t pointer, char text[NAME_SIZE])
{
    uint64_t address = us_remote_word(remote, pointer);
    text[0] = 0;
    if (address)
        us_remote_string(remote, address, text, NAME_SIZE);
    return address != 0;
}

static void read_tables(struct us_jvm *jvm, struct us_remote *remote, const uint64_t *table)
{
    char type[NAME_SIZE], field[NAME_SIZE];
    uint64_t row = table[FIELDS];
    for (size_t i = 0; i < MOST_ROWS && read_text(remote, row + table[FIELD_OWNER], type);
         i++, row += table[FIELD_STRIDE]) {
        read_text(remote, row + table[FIELD_NAME], field);
        const struct source *source = field[0] ? find_source(type, field) : NULL;
        if (!source)
            continue;
        uint64_t address = us_remote_word(remote, row + table[FIELD_ADDRESS]);
        jvm->facts[source->fact] =
            address ? address : us_remote_word(remote, row + table[FIELD_OFFSET]);
        read_text(remote, row + table[FIELD_TYPE], type);
        jvm->widths[source->fact] = width_of(type);
    }
    row = table[TYPES];
    for (size_t i = 0; i < MOST_ROWS && read_text(remote, row + table[TYPE_NAME], type);
         i++, row += table[TYPE_STRIDE]) {
        const struct source *source = find_source(type, "");
        if (source) {
            jvm->facts[source->fact] = us_remote_word(remote, row + table[TYPE_SIZE]);
            jvm->widths[source->fact] = sizeof(uint64_t);
        }
    }
}

static enum us_gap read_facts(struct us_jvm *jvm, struct us_remote *remote)
{
    uint64_t table[US_JVM_TABLE_SYMBOLS];
    for (size_t i = 0; i < US_JVM_TABLE_SYMBOLS; i++)
        table[i] = us_remote_word(remote, jvm->table_symbols[i]);
    if (remote->failed || !table[FIELD_STRIDE] || !table[TYPE_STRIDE])
        return US_GAP_TOO_EARLY;
    read_tables(jvm, remote, table);
    /* The tables are filled in as the library is loaded, and the version after that. */
    if (jvm->widths[US_JVM_VERSION])
        jvm->version = (int32_t)us_jvm_field(jvm, remote, 0, US_JVM_VERSION);
    if (remote->failed || !jvm->version)
        return US_GAP_TOO_EARLY;
    jvm->has_facts = true;
    return US_GAP_NONE;
}

static bool is_supported(const struct us_jvm *jvm)
{
    return jvm->version >= OLDEST_VERSION && jvm->version <= NEWEST_VERSION &&
           !memchr(jvm->widths, 0, US_JVM_REQUIRED_FACTS) && jvm->facts[US_JVM_SIZEOF_PC];
}

static bool flag_is_set(const struct us_jvm *jvm, struct us_remote *remote, const char *wanted)
{
    char name[NAME_SIZE];
    uint64_t flag = us_jvm_field(jvm, remote, 0, US_JVM_FLAGS);
    uint64_t count = us_jvm_field(jvm, remote, 0, US_JVM_FLAG_COUNT);
    for (size_t i = 0; i < count && i < MOST_ROWS; i++, flag += jvm->facts[US_JVM_SIZEOF_FLAG])
        if (read_text(remote, flag + jvm->facts[US_JVM_FLAG_NAME], name) && !strcmp(name, wanted))
            return us_remote_number(remote, us_jvm_field(jvm, remote, flag, US_JVM_FLAG_VALUE), 1);
    return false;
}

static bool read_heaps(struct us_jvm *jvm, struct us_remote *remote)
{
    uint64_t array = us_jvm_field(jvm, remote, 0, US_JVM_HEAPS);
    uint64_t count = us_jvm_field(jvm, remote, array, US_JVM_ARRAY_LENGTH);
    uint64_t items = us_jvm_field(jvm, remote, array, US_JVM_ARRAY_DATA);
    if (!count || count > US_JVM_MAX_HEAPS)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t heap = us_remote_word(remote, items + i * sizeof(uint64_t));
        uint64_t memory = heap + jvm->facts[US_JVM_HEAP_MEMORY];
        uint64_t map = heap + jvm->facts[US_JVM_HEAP_SEGMENT_MAP];
        jvm->heaps[i] = (struct us_jvm_heap){
            .start = us_jvm_field(jvm, remote, memory, US_JVM_SPACE_START),
            .end = us_jvm_field(jvm, remote, memory, US_JVM_SPACE_END),
            .segment_map = us_jvm_field(jvm, remote, map, US_JVM_SPACE_START),
            .segment_shift = us_jvm_field(jvm, remote, heap, US_JVM_HEAP_SEGMENT_SHIFT) % 32,
        };
    }
    jvm->heap_count = remote->failed ? 0 : (size_t)count;
    return !remote->failed;
}

enum us_gap us_jvm_prepare(struct us_jvm *jvm, struct us_remote *remote)
{
    if (jvm->started)
        return US_GAP_NONE;
    remote->failed = false;
    enum us_gap gap = jvm->has_facts ? US_GAP_NONE : read_facts(jvm, remote);
    if (gap)
        return gap;
    if (!is_supported(jvm))
        return US_GAP_UNSUPPORTED;
    jvm->call_stub_return = us_jvm_field(jvm, remote, 0, US_JVM_CALL_STUB_RETURN);
    if (!jvm->call_stub_return || !read_heaps(jvm, remote))
        return US_GAP_TOO_EARLY;
    jvm->describes_every_pc = flag_is_set(jvm, remote, "DebugNonSafepoints");
    jvm->started = true;
    return US_GAP_NONE;
}

/* Up to five digits in base 64, lowest first; a byte of 192 or more is not the last. Since JDK 20
 * no byte is zero. */
uint32_t us_jvm_read_number(const struct us_jvm *jvm, struct us_cursor *cursor)
{
    enum { FIRST_HIGH_BYTE = 192, MOST_BYTES = 5, FIRST_WITHOUT_ZEROS = 20 };
    uint32_t lowest_byte = jvm->version >= FIRST_WITHOUT_ZEROS, sum = 0;
    for (unsigned i = 0; i < MOST_BYTES; i++) {
        uint8_t byte = us_read_u8(cursor);
        sum += (byte - lowest_byte) << 6 * i;
        if (byte < FIRST_HIGH_BYTE)
            break;
    }
    return sum;
}
