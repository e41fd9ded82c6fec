#include "record/bpf/kernel_types.h"

#include "base/cursor.h"
#include "base/map.h"
#include "record/system.h"

#include <fcntl.h>
#include <linux/btf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_NESTING = 16 };

struct btf {
    struct us_bytes types, strings;
    US_VEC(uint32_t) starts; /* in `types`, by id less one */
};

struct type {
    uint32_t name, kind, count, inner; /* the last is what a typedef or qualifier stands for */
    bool has_bit_fields;
};

static struct type read_type(struct us_cursor *cursor)
{
    uint32_t name = us_read_u32(cursor), info = us_read_u32(cursor);
    return (struct type){name, BTF_INFO_KIND(info), BTF_INFO_VLEN(info), us_read_u32(cursor),
                         BTF_INFO_KFLAG(info)};
}

/* Of what follows a type's header. False for a kind that is newer than this code. */
static bool size_of_rest(struct type type, uint64_t *size)
{
    /* By kind, from BTF_KIND_INT to BTF_KIND_ENUM64: bytes once, and bytes for each member. */
    static const uint8_t sizes[][2] = {{4, 0},  {0, 0}, {12, 0}, {0, 12}, {0, 12}, {0, 8}, {0, 0},
                                       {0, 0},  {0, 0}, {0, 0},  {0, 0},  {0, 0},  {0, 8}, {4, 0},
                                       {0, 12}, {0, 0}, {4, 0},  {0, 0},  {0, 12}};
    if (type.kind - 1 >= US_COUNT_OF(sizes))
        return false;
    *size = sizes[type.kind - 1][0] + (uint64_t)sizes[type.kind - 1][1] * type.count;
    return true;
}

/* Whether the string is the first part of `path`. */
static bool opens_path(const struct btf *btf, uint32_t name, const char *path)
{
    if (name >= btf->strings.size || btf->strings.data[name] != (uint8_t)*path)
        return false;
    size_t length = strcspn(path, ".");
    return length < btf->strings.size - name && !memcmp(btf->strings.data + name, path, length) &&
           !btf->strings.data[name + length];
}

static uint32_t offset_within(const struct btf *btf, uint32_t id, const char *path,
                              unsigned nesting)
{
    if (id - 1 >= btf->starts.count || nesting == MOST_NESTING)
        return US_NONE;
    struct us_cursor cursor = us_cursor_over(btf->types, US_HOST_BIG_ENDIAN);
    us_cursor_seek(&cursor, btf->starts.items[id - 1]);
    struct type type = read_type(&cursor);
    if (type.kind >= BTF_KIND_TYPEDEF && type.kind <= BTF_KIND_RESTRICT)
        return offset_within(btf, type.inner, path, nesting + 1);
    const char *rest = strchr(path, '.');
    bool has_members = type.kind == BTF_KIND_STRUCT || type.kind == BTF_KIND_UNION;
    for (uint32_t i = 0; has_members && i < type.count; i++) {
        uint32_t name = us_read_u32(&cursor), member = us_read_u32(&cursor);
        uint32_t bits = us_read_u32(&cursor), inner = US_NONE;
        if (!name)
            inner = offset_within(btf, member, path, nesting + 1);
        else if (opens_path(btf, name, path))
            inner = rest ? offset_within(btf, member, rest + 1, nesting + 1) : 0;
        if (inner != US_NONE)
            return inner + (type.has_bit_fields ? BTF_MEMBER_BIT_OFFSET(bits) : bits) / 8;
    }
    return US_NONE;
}

static bool find_sections(struct us_bytes file, struct btf *btf)
{
    struct btf_header header;
    if (file.size < sizeof header)
        return false;
    memcpy(&header, file.data, sizeof header);
    struct us_cursor cursor = us_cursor_over(file, US_HOST_BIG_ENDIAN);
    us_cursor_seek(&cursor, (uint64_t)header.hdr_len + header.type_off);
    btf->types = us_read_bytes(&cursor, header.type_len);
    us_cursor_seek(&cursor, (uint64_t)header.hdr_len + header.str_off);
    btf->strings = us_read_bytes(&cursor, header.str_len);
    return header.magic == BTF_MAGIC && !cursor.failed;
}

static bool search(struct us_bytes file, const char *const *paths, size_t count, uint32_t *offsets)
{
    struct btf btf = {0};
    bool ok = find_sections(file, &btf);
    /* Until all types are known, `offsets` holds the id of each path's structure. */
    memset(offsets, 0, count * sizeof *offsets);
    struct us_cursor cursor = us_cursor_over(btf.types, US_HOST_BIG_ENDIAN);
    for (uint64_t size; ok && us_cursor_left(&cursor); us_cursor_skip(&cursor, size)) {
        ok = us_vec_push(&btf.starts, (uint32_t)cursor.offset);
        struct type type = read_type(&cursor);
        if (!size_of_rest(type, &size))
            break;
        bool is_typedef = type.kind == BTF_KIND_TYPEDEF;
        for (size_t i = 0; (is_typedef || type.kind == BTF_KIND_STRUCT) && i < count; i++)
            if (!offsets[i] && opens_path(&btf, type.name, paths[i]) &&
                is_typedef == !strchr(paths[i], '.'))
                offsets[i] = (uint32_t)btf.starts.count;
    }
    for (size_t i = 0; i < count; i++) {
        const char *dot = strchr(paths[i], '.');
        offsets[i] = dot ? offset_within(&btf, offsets[i], dot + 1, 0) : offsets[i] ? 0 : US_NONE;
    }
    us_vec_free(&btf.starts);
    return ok;
}

bool us_find_kernel_fields(const char *file, const char *const *paths, size_t count,
                           uint32_t *offsets)
{
    struct stat status;
    int descriptor = open(file, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    size_t size = fstat(descriptor, &status) ? 0 : (size_t)status.st_size;
    void *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    /* Before Linux 6.16 it can only be read. */
    void *copy = mapped == MAP_FAILED ? us_system_file(&size, "%s", file) : NULL;
    const void *bytes = mapped == MAP_FAILED ? copy : mapped;
    bool ok = bytes && search((struct us_bytes){bytes, size}, paths, count, offsets);
    if (mapped != MAP_FAILED)
        munmap(mapped, size);
    free(copy);
    return ok;
}
