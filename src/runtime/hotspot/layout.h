/* Where HotSpot keeps things. libjvm.so has tables of its own structures, meant for debuggers. */
#ifndef US_RUNTIME_HOTSPOT_LAYOUT_H
#define US_RUNTIME_HOTSPOT_LAYOUT_H

#include "runtime/exports.h"
#include "runtime/language.h"
#include "runtime/remote.h"

/* The offset of a field, the address of a static one, or the size of a type. */
enum us_jvm_fact {
    /* Every version has these. */
    US_JVM_VERSION,
    US_JVM_HEAPS,
    US_JVM_ARRAY_LENGTH,
    US_JVM_ARRAY_DATA,
    US_JVM_HEAP_MEMORY,
    US_JVM_HEAP_SEGMENT_MAP,
    US_JVM_HEAP_SEGMENT_SHIFT,
    US_JVM_SPACE_START,
    US_JVM_SPACE_END,
    US_JVM_BLOCK_USED,
    US_JVM_SIZEOF_BLOCK,
    US_JVM_CALL_STUB_RETURN,
    US_JVM_BLOB_NAME,
    US_JVM_BLOB_SIZE,
    US_JVM_BLOB_FRAME_SIZE,
    US_JVM_BLOB_FRAME_COMPLETE,
    US_JVM_BLOB_DATA,
    US_JVM_NMETHOD_METHOD,
    US_JVM_NMETHOD_ID,
    US_JVM_NMETHOD_OSR_ENTRY,
    US_JVM_NMETHOD_STUBS,
    US_JVM_NMETHOD_ORIGINAL_PC,
    US_JVM_NMETHOD_PCS,
    US_JVM_PC_OFFSET,
    US_JVM_PC_SCOPE,
    US_JVM_SIZEOF_PC,
    US_JVM_METHOD_CONSTANT_PART,
    US_JVM_CONSTANT_PART_POOL,
    US_JVM_CONSTANT_PART_WORDS,
    US_JVM_CONSTANT_PART_FLAGS,
    US_JVM_CONSTANT_PART_CODE_SIZE,
    US_JVM_CONSTANT_PART_NAME,
    US_JVM_CONSTANT_PART_SIGNATURE,
    US_JVM_SIZEOF_CONSTANT_PART,
    US_JVM_POOL_CLASS,
    US_JVM_POOL_LENGTH,
    US_JVM_SIZEOF_POOL,
    US_JVM_CLASS_NAME,
    US_JVM_SYMBOL_LENGTH,
    US_JVM_SYMBOL_TEXT,
    US_JVM_FLAGS,
    US_JVM_FLAG_COUNT,
    US_JVM_FLAG_NAME,
    US_JVM_FLAG_VALUE,
    US_JVM_SIZEOF_FLAG,
    US_JVM_REQUIRED_FACTS,

    /* These are zero in the versions that lack them. */
    US_JVM_POOL_SOURCE_FILE = US_JVM_REQUIRED_FACTS,
    US_JVM_CLASS_SOURCE_FILE,
    US_JVM_BLOB_CODE_ADDRESS,
    US_JVM_BLOB_CODE_OFFSET,
    US_JVM_BLOB_MUTABLE_DATA,
    US_JVM_BLOB_RELOCATION_SIZE,
    US_JVM_NMETHOD_IMMUTABLE_DATA,
    US_JVM_NMETHOD_SCOPES_ADDRESS,
    US_JVM_NMETHOD_SCOPES_OFFSET,
    US_JVM_NMETHOD_DEPENDENCIES,
    US_JVM_NMETHOD_METADATA,
    US_JVM_NMETHOD_DEOPT_ADDRESS,
    US_JVM_NMETHOD_DEOPT_OFFSET,
    US_JVM_NMETHOD_HANDLE_DEOPT_ADDRESS,
    US_JVM_NMETHOD_HANDLE_DEOPT_OFFSET,
    US_JVM_COUNTERS,
    US_JVM_CAN_REDEFINE,
    US_JVM_FACTS
};

enum { US_JVM_MAX_HEAPS = 8, US_JVM_TABLE_SYMBOLS = 11 };

struct us_jvm {
    uint64_t table_symbols[US_JVM_TABLE_SYMBOLS];
    bool has_facts, started;
    uint64_t facts[US_JVM_FACTS];
    uint8_t widths[US_JVM_FACTS]; /* of fields, in bytes */
    int32_t version;

    /* Once it has started. */
    struct us_jvm_heap {
        uint64_t start, end, segment_map;
        unsigned segment_shift;
    } heaps[US_JVM_MAX_HEAPS];
    size_t heap_count;
    uint64_t call_stub_return; /* where a method that native code called returns to */
    bool describes_every_pc;   /* and not only safepoints */
    struct us_jvm_unloading {
        bool was_sought;
        bool tells_all;   /* no method is freed but by what it counts */
        uint64_t counter; /* its address, or zero */
        uint64_t count, followed_at;
        uint64_t noticed_at; /* when the count was last found to have risen */
    } unloading;
};

bool us_jvm_recognize(struct us_jvm *jvm, const struct us_exports *exports);
/* Reads what is still unknown. Gives US_GAP_TOO_EARLY until the JVM can run Java. */
enum us_gap us_jvm_prepare(struct us_jvm *jvm, struct us_remote *remote);

static inline uint64_t us_jvm_field(const struct us_jvm *jvm, struct us_remote *remote,
                                    uint64_t object, enum us_jvm_fact field)
{
    return us_remote_number(remote, object + jvm->facts[field],
                            jvm->widths[field] ? jvm->widths[field] : sizeof(uint64_t));
}

/* A number in HotSpot's compressed streams. */
uint32_t us_jvm_read_number(const struct us_jvm *jvm, struct us_cursor *cursor);

#endif
