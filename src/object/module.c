/* Presents a binary to the unwinder. */
#include "elf/inflate.h"
#include "object/internal.h"

enum { SEGMENT_SFRAME = 0x6474e554, SMALLEST_PAGE = 4096 };

static struct us_bytes debug_frame(void *owner)
{
    struct us_object *object = owner;
    if (us_once_begin(&object->frames_loaded)) {
        const struct us_elf *elf =
            us_debug_section(object->binary, "frame") ? object->binary : us_object_debug(object);
        object->debug_frame =
            us_section_contents(elf, us_debug_section(elf, "frame"), &object->store->diagnostics);
        us_once_end(&object->frames_loaded);
    }
    return object->debug_frame.bytes;
}

static bool function_at(void *owner, uint64_t address, struct us_function *function)
{
    return us_object_function(owner, address, function);
}

static struct us_section table(const struct us_elf *elf, const char *name, uint32_t segment_type)
{
    const struct us_elf_section *section = us_elf_section(elf, name);
    if (section)
        return (struct us_section){section->address, section->bytes};
    const struct us_elf_segment *segment = segment_type ? us_elf_segment(elf, segment_type) : NULL;
    return segment ? (struct us_section){segment->address, segment->bytes} : (struct us_section){0};
}

/* Without section headers. Every linker writes the pointer as four signed bytes from itself. */
static struct us_section eh_frame_from_header(const struct us_elf *elf, struct us_section header)
{
    enum { PC_RELATIVE_SDATA4 = 0x1b, POINTER_OFFSET = 4 };
    struct us_cursor cursor = us_cursor_over(header.bytes, elf->big_endian);
    us_cursor_skip(&cursor, 1);
    if (us_read_u8(&cursor) != PC_RELATIVE_SDATA4)
        return (struct us_section){0};
    us_cursor_seek(&cursor, POINTER_OFFSET);
    uint64_t address =
        header.address + POINTER_OFFSET + (uint64_t)us_sign_extend(us_read_u32(&cursor), 32);
    return (struct us_section){address, us_elf_loaded(elf, address)};
}

void us_object_make_module(struct us_object *object)
{
    const struct us_elf *elf = object->binary;
    object->segments = calloc(elf->segments.count + 1, sizeof *object->segments);
    if (!object->segments) {
        us_no_memory(&object->store->diagnostics);
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct us_elf_segment *segment = &elf->segments.items[i];
        if (segment->type == PT_LOAD)
            object->segments[count++] =
                (struct us_segment){segment->address, segment->bytes, segment->flags & PF_X};
    }
    struct us_module *module = &object->module;
    module->arch = object->arch;
    module->segments = object->segments;
    module->segment_count = count;
    module->entry = us_code_of_function(elf, us_descriptors(elf, object->arch), elf->entry);
    module->eh_frame_hdr = table(elf, ".eh_frame_hdr", PT_GNU_EH_FRAME);
    module->eh_frame = table(elf, ".eh_frame", PT_NULL);
    if (!module->eh_frame.bytes.size)
        module->eh_frame = eh_frame_from_header(elf, module->eh_frame_hdr);
    module->exidx = table(elf, ".ARM.exidx", object->arch->has_thumb ? PT_ARM_EXIDX : PT_NULL);
    module->sframe = table(elf, ".sframe", SEGMENT_SFRAME);
    module->owner = object;
    module->debug_frame = debug_frame;
    module->function_at = function_at;
}

struct us_module *us_object_module(struct us_object *object)
{
    bool is_user = object->key.kind == US_OBJECT_FILE || object->key.kind == US_OBJECT_VDSO;
    return is_user && us_object_binary(object) && object->module.arch ? &object->module : NULL;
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

bool us_object_bias(struct us_object *object, uint64_t start, uint64_t length, uint64_t file_offset,
                    uint64_t *bias)
{
    *bias = 0;
    if (object->key.kind == US_OBJECT_VDSO)
        file_offset = 0; /* some kernels report its address there */
    else if (object->key.kind != US_OBJECT_FILE)
        return true;
    const struct us_elf *elf = us_object_binary(object);
    if (!elf)
        return bias_from_debug_file(us_object_debug(object), start, length, bias);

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
