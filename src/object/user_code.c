#include "object/user_code.h"

#include "elfio/inflate.h"
#include "object/elf_code.h"
#include "object/find/capture.h"
#include "unwind/image.h"

enum { SMALLEST_PAGE = 4096 };

struct user_code {
    struct us_elf_code code;
    struct us_once image_made, frames_loaded;
    struct us_image image;
    struct us_file debug_frame;

    /* For the store's thread. */
    uint64_t copied_bytes;
    struct us_file container; /* the file at the path, when that is not ELF */
    bool role_is_known;
};

static struct us_bytes debug_frame(void *owner)
{
    struct user_code *user = owner;
    if (us_once_begin(&user->frames_loaded)) {
        const struct us_elf *elf = user->code.binary.elf;
        if (!us_debug_section(elf, "frame"))
            elf = us_elf_code_debug(&user->code);
        user->debug_frame = us_section_contents(elf, us_debug_section(elf, "frame"),
                                                &user->code.object.finder->diagnostics);
        us_once_end(&user->frames_loaded);
    }
    return user->debug_frame.bytes;
}

static void note_no_memory(void *owner)
{
    us_no_memory(&((struct user_code *)owner)->code.object.finder->diagnostics);
}

static bool function_at(void *owner, uint64_t address, struct us_function *function)
{
    return us_elf_code_function(owner, address, function);
}

static const char *name_at(void *owner, uint64_t address)
{
    struct us_symbol symbol;
    return us_elf_code_symbol(owner, (struct us_code_address){address, 0}, &symbol) ? symbol.name
                                                                                    : NULL;
}

static struct us_module *module_of(struct us_object *object)
{
    struct user_code *user = (struct user_code *)object;
    struct us_module *module = &user->image.module;
    if (us_once_begin(&user->image_made)) {
        const struct us_elf *elf = us_elf_code_binary(&user->code);
        if (user->code.arch && !us_image_from_elf(&user->image, user->code.arch, elf))
            us_no_memory(&object->finder->diagnostics);
        module->owner = user;
        module->debug_frame = debug_frame;
        module->function_at = function_at;
        module->name_at = name_at;
        module->out_of_memory = note_no_memory;
        us_once_end(&user->image_made);
    }
    return module->arch ? module : NULL;
}

static bool is_code(const struct us_elf_segment *segment)
{
    return segment->type == PT_LOAD && segment->flags & PF_X;
}

/* A debug file has lost its offsets, but a mapping of just the size of its one code segment can
 * only be that segment. */
static bool bias_from_debug_file(const struct us_elf *debug, uint64_t start, uint64_t length,
                                 uint64_t *bias)
{
    const struct us_elf_segment *code = NULL;
    for (size_t i = 0; debug && i < debug->segments.count; i++) {
        if (!is_code(&debug->segments.items[i]))
            continue;
        if (code)
            return false;
        code = &debug->segments.items[i];
    }
    for (uint64_t page = SMALLEST_PAGE; code && page <= 16 * SMALLEST_PAGE; page *= 4) {
        uint64_t first = code->address & -page;
        if (((code->address + code->memory_size + page - 1) & -page) - first == length) {
            *bias = start - first;
            return true;
        }
    }
    return false;
}

static bool file_bias(struct us_object *object, uint64_t start, uint64_t length,
                      uint64_t file_offset, uint64_t *bias)
{
    struct us_elf_code *code = (struct us_elf_code *)object;
    const struct us_elf *elf = us_elf_code_binary(code);
    if (!elf)
        return bias_from_debug_file(us_elf_code_debug(code), start, length, bias);

    /* Segments may share a page, so the offset alone does not tell which one is meant. */
    uint64_t end = length < UINT64_MAX - file_offset ? file_offset + length : UINT64_MAX, best = 0;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct us_elf_segment *segment = &elf->segments.items[i];
        uint64_t low = segment->offset > file_offset ? segment->offset : file_offset;
        uint64_t high = segment->offset + segment->bytes.size;
        high = high < end ? high : end;
        if (is_code(segment) && high > low && high - low > best) {
            best = high - low;
            *bias = start - file_offset + segment->offset - segment->address;
        }
    }
    return best > 0;
}

/* Some kernels report its address as its offset. */
static bool vdso_bias(struct us_object *object, uint64_t start, uint64_t length,
                      uint64_t file_offset, uint64_t *bias)
{
    (void)file_offset;
    return file_bias(object, start, length, 0, bias);
}

static enum us_object_state state_of(struct us_object *object)
{
    struct us_elf_code *code = (struct us_elf_code *)object;
    return us_elf_code_binary(code) ? US_OBJECT_FOUND
           : code->binary.mismatch  ? US_OBJECT_MISMATCH
                                    : US_OBJECT_MISSING;
}

static const struct us_file_facts *file_of(struct us_object *object, bool *at_its_path)
{
    struct us_elf_code *code = (struct us_elf_code *)object;
    const struct us_elf *elf = us_elf_code_binary(code);
    *at_its_path = code->binary.at_its_path;
    return elf ? &us_elf_file(elf)->facts : NULL;
}

static enum us_file_role role_of(struct us_object *object, uint64_t file_offset,
                                 uint64_t *member_offset)
{
    struct user_code *user = (struct user_code *)object;
    struct us_finder *finder = object->finder;
    struct us_bytes *bytes = &user->container.bytes;
    if (!user->role_is_known && !finder->options.live &&
        us_file_map(&user->container, finder->options.symfs, object->key.path) &&
        (bytes->size < SELFMAG || !memcmp(bytes->data, ELFMAG, SELFMAG)))
        us_file_close(&user->container);
    user->role_is_known = true;
    if (!bytes->size)
        return US_FILE_IS_BINARY;
    *member_offset = us_elf_member_at(*bytes, file_offset);
    /* Whoever reads an archive has to come to the same verdict. */
    us_finder_note_file(finder, object->key.path,
                        (struct us_bytes){bytes->data, *member_offset ? bytes->size : SELFMAG});
    return *member_offset ? US_FILE_HOLDS_BINARY : US_FILE_IS_DATA;
}

static void capture(struct us_object *object, const struct us_object_key *key)
{
    struct user_code *user = (struct user_code *)object;
    if (!us_once_begin(&user->code.binary_found))
        return;
    struct us_capture captured = us_capture(object->finder, key);
    if (!captured.elf && !captured.other.bytes.size) {
        us_once_give_up(&user->code.binary_found); /* the next process to map it may last longer */
        return;
    }
    user->container = captured.other;
    user->copied_bytes = captured.copied_bytes;
    object->lingers = captured.is_settled;
    us_elf_code_settle(&user->code, (struct us_found_file){.elf = captured.elf});
}

static bool place(struct us_object *object, struct us_code_address *at)
{
    (void)object;
    (void)at;
    return true;
}

static void finish(struct us_object *object)
{
    struct user_code *user = (struct user_code *)object;
    us_image_release(&user->image);
    us_file_close(&user->debug_frame);
    us_file_close(&user->container);
    object->finder->copied_bytes -= user->copied_bytes;
    us_elf_code_finish(object);
}

#define USER_OPERATIONS                                                                            \
    .state = state_of, .symbol = us_elf_code_symbol, .source = us_elf_code_source,                 \
    .save = us_elf_code_save, .finish = finish, .id = us_elf_code_id, .module = module_of,         \
    .place = place, .capture = capture

struct us_object *us_user_code_create(struct us_finder *finder, const struct us_object_key *key)
{
    static const struct us_object_operations file = {USER_OPERATIONS, .bias = file_bias,
                                                     .file = file_of, .role = role_of};
    static const struct us_object_operations vdso = {USER_OPERATIONS, .bias = vdso_bias};
    struct user_code *user =
        us_elf_code_create(sizeof *user, key->kind == US_OBJECT_VDSO ? &vdso : &file, finder, key);
    if (user)
        user->image_made = user->frames_loaded = (struct us_once)US_ONCE_INIT;
    return (struct us_object *)user;
}
