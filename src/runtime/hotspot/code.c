#include "runtime/hotspot/code.h"

#include "runtime/hotspot/method.h"
#include "runtime/hotspot/unloading.h"
#include "runtime/lookahead.h"

enum {
    FREE_SEGMENT = 0xff,
    MOST_HOPS = 1 << 14,
    BLOB_NAME_SIZE = 128,
    MOST_INLINED = 128,
    SCOPE_HEADER_SIZE = 15,
};

const struct us_jvm_heap *us_jvm_heap_at(const struct us_jvm *jvm, uint64_t address)
{
    for (const struct us_jvm_heap *heap = jvm->heaps; heap < jvm->heaps + jvm->heap_count; heap++)
        if (address >= heap->start && address < heap->end)
            return heap;
    return NULL;
}

/* A heap has a byte for each segment, which says how far to go back toward the block's first. */
static uint64_t find_blob(const struct us_jvm *jvm, struct us_remote *remote, uint64_t address)
{
    const struct us_jvm_heap *heap = us_jvm_heap_at(jvm, address);
    uint64_t segment = heap ? (address - heap->start) >> heap->segment_shift : 0;
    for (unsigned hops = 0; heap && hops < MOST_HOPS; hops++) {
        uint64_t back = us_remote_number(remote, heap->segment_map + segment, 1);
        if (remote->failed || back == FREE_SEGMENT || back > segment)
            break;
        if (!back)
            return heap->start + (segment << heap->segment_shift) + jvm->facts[US_JVM_SIZEOF_BLOCK];
        segment -= back;
    }
    return 0;
}

/* Tells a blob from whatever takes its place; zero for none. */
static uint64_t read_identity(const struct us_jvm *jvm, struct us_remote *remote, uint64_t address,
                              bool is_compiled)
{
    uint64_t block = address - jvm->facts[US_JVM_SIZEOF_BLOCK];
    uint64_t identity = us_hash_pair(us_jvm_field(jvm, remote, address, US_JVM_BLOB_NAME),
                                     us_jvm_field(jvm, remote, address, US_JVM_BLOB_SIZE));
    if (is_compiled)
        identity = us_hash_pair(identity, us_jvm_field(jvm, remote, address, US_JVM_NMETHOD_ID));
    return us_jvm_field(jvm, remote, block, US_JVM_BLOCK_USED) && !remote->failed ? identity | 1
                                                                                  : 0;
}

static bool is_still_there(struct us_reading *reading, struct us_jvm_blob *blob)
{
    struct us_remote *remote = reading->remote;
    if (us_remote_is_fresh(remote, blob->place.checked_at))
        return true;
    remote->failed = false;
    if (read_identity(reading->layout, remote, blob->address, blob->kind == US_JVM_COMPILED) !=
        blob->identity)
        return remote->gone;
    blob->place.checked_at = remote->since;
    return true;
}

/* Old versions keep an address where new ones keep an offset. */
static uint64_t read_place(const struct us_jvm *jvm, struct us_remote *remote, uint64_t blob,
                           enum us_jvm_fact address, enum us_jvm_fact offset)
{
    if (jvm->facts[address])
        return us_jvm_field(jvm, remote, blob, address);
    return jvm->facts[offset] ? blob + us_jvm_field(jvm, remote, blob, offset) : 0;
}

/* Since JDK 23 these tables lie outside the code cache, and since 25 the methods' too. */
static void find_debug_tables(const struct us_jvm *jvm, struct us_remote *remote,
                              struct us_jvm_blob *blob)
{
    uint64_t at = blob->address, pcs_end;
    if (jvm->facts[US_JVM_NMETHOD_IMMUTABLE_DATA]) {
        uint64_t data = us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_IMMUTABLE_DATA);
        blob->pcs = data + us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_PCS);
        blob->scopes = pcs_end = data + us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_SCOPES_OFFSET);
        blob->metadata = jvm->facts[US_JVM_BLOB_MUTABLE_DATA]
                             ? us_jvm_field(jvm, remote, at, US_JVM_BLOB_MUTABLE_DATA) +
                                   us_jvm_field(jvm, remote, at, US_JVM_BLOB_RELOCATION_SIZE)
                             : at + us_jvm_field(jvm, remote, at, US_JVM_BLOB_DATA) +
                                   us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_METADATA);
    } else {
        blob->pcs = at + us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_PCS);
        pcs_end = at + us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_DEPENDENCIES);
        blob->scopes = read_place(jvm, remote, at, US_JVM_NMETHOD_SCOPES_ADDRESS,
                                  US_JVM_NMETHOD_SCOPES_OFFSET);
        blob->metadata = at + us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_METADATA);
    }
    blob->pc_count = pcs_end > blob->pcs ? (pcs_end - blob->pcs) / jvm->facts[US_JVM_SIZEOF_PC] : 0;
}

static bool read_compiled(struct us_reading *reading, struct us_jvm_blob *blob)
{
    const struct us_jvm *jvm = reading->layout;
    struct us_remote *remote = reading->remote;
    uint64_t at = blob->address;
    blob->method = us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_METHOD);
    blob->osr_entry = us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_OSR_ENTRY);
    blob->stubs = at + us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_STUBS);
    blob->original_pc_slot = us_jvm_field(jvm, remote, at, US_JVM_NMETHOD_ORIGINAL_PC);
    blob->deopt_handlers[0] =
        read_place(jvm, remote, at, US_JVM_NMETHOD_DEOPT_ADDRESS, US_JVM_NMETHOD_DEOPT_OFFSET);
    blob->deopt_handlers[1] = read_place(jvm, remote, at, US_JVM_NMETHOD_HANDLE_DEOPT_ADDRESS,
                                         US_JVM_NMETHOD_HANDLE_DEOPT_OFFSET);
    find_debug_tables(jvm, remote, blob);
    const struct us_jvm_method *method =
        remote->failed ? NULL : us_jvm_method(reading, blob->method);
    if (!method)
        return false;
    blob->function = method->function;
    blob->place.certain_from = method->certain_from;
    return true;
}

static enum us_jvm_blob_kind kind_of(const char *name)
{
    if (!strcmp(name, "nmethod") || !strcmp(name, "native nmethod"))
        return US_JVM_COMPILED;
    if (!strcmp(name, "Interpreter"))
        return US_JVM_INTERPRETER;
    if (strstr(name, "ExceptionBlob") || strstr(name, "handle_exception"))
        return US_JVM_CATCHER;
    if (strstr(name, "rethrow") || strstr(name, "unwind_exception"))
        return US_JVM_RETHROWER;
    return strcmp(name, "I2C/C2I adapters") ? US_JVM_STUB : US_JVM_ADAPTER;
}

static struct us_jvm_blob *read_blob(struct us_reading *reading, uint64_t address)
{
    const struct us_jvm *jvm = reading->layout;
    struct us_remote *remote = reading->remote;
    char name[BLOB_NAME_SIZE];
    remote->failed = false;
    if (!us_remote_string(remote, us_jvm_field(jvm, remote, address, US_JVM_BLOB_NAME), name,
                          sizeof name))
        return NULL;
    struct us_jvm_blob blob = {.kind = kind_of(name), .address = address};
    blob.place.start =
        read_place(jvm, remote, address, US_JVM_BLOB_CODE_ADDRESS, US_JVM_BLOB_CODE_OFFSET);
    uint64_t end = address + us_jvm_field(jvm, remote, address, US_JVM_BLOB_DATA);
    blob.place.size = end > blob.place.start ? end - blob.place.start : 0;
    blob.identity = read_identity(jvm, remote, address, blob.kind == US_JVM_COMPILED);
    int32_t words = (int32_t)us_jvm_field(jvm, remote, address, US_JVM_BLOB_FRAME_SIZE);
    blob.frame_size = words > 0 ? (uint64_t)words * sizeof(uint64_t) : 0;
    int64_t prologue =
        us_sign_extend(us_jvm_field(jvm, remote, address, US_JVM_BLOB_FRAME_COMPLETE),
                       8U * jvm->widths[US_JVM_BLOB_FRAME_COMPLETE]);
    blob.frame_complete = blob.place.start + (uint64_t)(prologue > 0 ? prologue : 0);
    if (!blob.identity || remote->failed ||
        (blob.kind == US_JVM_COMPILED && !read_compiled(reading, &blob)))
        return NULL;
    struct us_runtime_function stub = {.language = US_LANGUAGE_JAVA, .name = name, .file = ""};
    if (!blob.function && !(blob.function = us_notebook_function(reading->notebook, stub, 0)))
        return NULL;
    struct us_jvm_blob *copy =
        us_notebook_add(reading->notebook, US_JVM_BLOBS, address, sizeof blob);
    if (copy) {
        *copy = blob;
        us_place_code(reading, &copy->place);
    }
    return copy;
}

/* The offset of the scope that ends at `address`, or with `exact` the first that ends after it.
 * Zero for none. */
static uint64_t find_scope(struct us_reading *reading, const struct us_jvm_blob *blob,
                           uint64_t address, bool exact)
{
    const struct us_jvm *jvm = reading->layout;
    uint64_t size = jvm->facts[US_JVM_SIZEOF_PC], low = 0, high = blob->pc_count;
    int64_t wanted = (int64_t)(address - blob->place.start) + exact, found = -1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        int32_t offset = (int32_t)us_jvm_field(jvm, reading->remote, blob->pcs + middle * size,
                                               US_JVM_PC_OFFSET);
        if (offset < wanted) {
            low = middle + 1;
        } else {
            high = middle;
            found = offset;
        }
    }
    return found == wanted || (exact && found > wanted)
               ? us_jvm_field(jvm, reading->remote, blob->pcs + low * size, US_JVM_PC_SCOPE)
               : 0;
}

struct scope {
    const struct us_jvm_method *method;
    int64_t index;
};

/* Returns how many; zero unless they lead out to the method that was compiled. */
static size_t read_scopes(struct us_reading *reading, const struct us_jvm_blob *blob,
                          uint64_t offset, struct scope scopes[MOST_INLINED])
{
    const struct us_jvm *jvm = reading->layout;
    for (size_t count = 0; offset && count < MOST_INLINED;) {
        uint8_t bytes[SCOPE_HEADER_SIZE];
        if (!us_remote_read(reading->remote, blob->scopes + offset, bytes, sizeof bytes))
            break;
        struct us_cursor cursor = us_cursor_over((struct us_bytes){bytes, sizeof bytes}, false);
        offset = us_jvm_read_number(jvm, &cursor);
        uint64_t number = us_jvm_read_number(jvm, &cursor);
        uint64_t method =
            us_remote_word(reading->remote, blob->metadata + (number - 1) * sizeof(uint64_t));
        scopes[count].index = (int64_t)us_jvm_read_number(jvm, &cursor) - 1;
        if (!(scopes[count++].method = us_jvm_method(reading, method)))
            break;
        if (!offset && method == blob->method)
            return count;
    }
    return 0;
}

static const struct us_jvm_site *read_site(struct us_reading *reading, struct us_jvm_blob *blob,
                                           uint64_t address, bool exact)
{
    const struct us_jvm *jvm = reading->layout;
    struct scope scopes[MOST_INLINED];
    size_t count = 0;
    reading->remote->failed = false;
    bool follows_call = !exact && us_remote_follows_call(reading->remote, reading->arch, address);
    if (blob->kind == US_JVM_COMPILED) {
        /* By default only safepoints are listed, and the nearest one may be another method's. */
        uint64_t scope = exact ? 0 : find_scope(reading, blob, address, false);
        if (!scope && jvm->describes_every_pc && address >= blob->frame_complete &&
            address < blob->stubs)
            scope = find_scope(reading, blob, address - !exact, true);
        if (reading->remote->failed ||
            (scope && !(count = read_scopes(reading, blob, scope, scopes))))
            return NULL;
    }
    struct us_jvm_site *site =
        us_notebook_add(reading->notebook, exact ? US_JVM_SAMPLED_SITES : US_JVM_CALL_SITES,
                        address, sizeof *site + (count + !count) * sizeof *site->frames);
    if (!site)
        return NULL;
    *site = (struct us_jvm_site){blob, count != 0, follows_call, blob->place.certain_from,
                                 count + !count};
    site->frames[0].function = blob->function;
    for (size_t i = 0; i < count; i++) {
        site->frames[i].function = scopes[i].method->function;
        site->frames[i].line = us_jvm_line(reading, scopes[i].method, scopes[i].index);
        if (scopes[i].method->certain_from > site->certain_from)
            site->certain_from = scopes[i].method->certain_from;
    }
    return site;
}

static struct us_jvm_blob *blob_at(struct us_reading *reading, uint64_t address)
{
    reading->remote->failed = false;
    uint64_t start = find_blob(reading->layout, reading->remote, address);
    if (!start)
        return NULL;
    struct us_jvm_blob *blob = us_notebook_find(reading->notebook, US_JVM_BLOBS, start);
    return blob && is_still_there(reading, blob) ? blob : read_blob(reading, start);
}

const struct us_jvm_site *us_jvm_site(struct us_reading *reading, uint64_t address, bool exact)
{
    const struct us_jvm_site *site = us_notebook_find(
        reading->notebook, exact ? US_JVM_SAMPLED_SITES : US_JVM_CALL_SITES, address);
    if (site && (us_jvm_is_in_use(reading->layout, reading->remote, site->blob->place.checked_at,
                                  &site->blob->place.seen_at) ||
                 is_still_there(reading, site->blob)))
        return site;
    struct us_jvm_blob *blob = (struct us_jvm_blob *)us_placed_code(reading, address - !exact);
    if (!blob || !is_still_there(reading, blob))
        blob = blob_at(reading, address);
    return blob && address >= blob->place.start &&
                   address - !exact < blob->place.start + blob->place.size
               ? read_site(reading, blob, address, exact)
               : NULL;
}
