#include "record/loaded_bpf.h"

#include "source/format.h"

#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_FUNCTIONS = 256, NAME_SIZE = 512 }; /* the kernel's limits */

struct program {
    struct bpf_prog_info info;
    uint64_t addresses[MOST_FUNCTIONS];
    uint32_t lengths[MOST_FUNCTIONS];
    uint8_t tags[MOST_FUNCTIONS][BPF_TAG_SIZE];
    struct bpf_func_info functions[MOST_FUNCTIONS];
};

/* The kernel wants every byte of the union that a command does not use to be zero. */
static int call_by_id(int command, uint32_t id, uint32_t *next_id)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.start_id = id;
    int result = (int)syscall(SYS_bpf, command, &attr, sizeof attr);
    if (next_id)
        *next_id = attr.next_id;
    return result;
}

static bool get_info(int command, uint32_t id, void *info, uint32_t size)
{
    int descriptor = call_by_id(command, id, NULL);
    if (descriptor < 0)
        return false;
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.info.bpf_fd = (uint32_t)descriptor;
    attr.info.info_len = size;
    attr.info.info = (uintptr_t)info;
    bool got = !syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof attr);
    close(descriptor);
    return got;
}

/* The program's type information, for the caller to free; null if it has none. */
static uint8_t *load_types(uint32_t id, size_t *size)
{
    struct bpf_btf_info info = {0};
    if (!id || !get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof info))
        return NULL;
    *size = info.btf_size;
    uint8_t *types = calloc(1, *size + 1);
    info = (struct bpf_btf_info){.btf = (uintptr_t)types, .btf_size = info.btf_size};
    if (types && get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof info))
        return types;
    free(types);
    return NULL;
}

/* In BTF a type has three words, and then more that depend on its kind. Null if there is none. */
static const char *type_name(struct us_bytes types, uint32_t id)
{
    static const struct {
        uint8_t fixed, each;
    } tails[32] = {
        [1] = {4, 0},  [3] = {12, 0}, [4] = {0, 12},  [5] = {0, 12}, [6] = {0, 8},
        [13] = {0, 8}, [14] = {4, 0}, [15] = {0, 12}, [17] = {4, 0}, [19] = {0, 12},
    };
    struct us_cursor cursor = us_cursor_over(types, US_HOST_BIG_ENDIAN);
    us_cursor_skip(&cursor, 4);
    size_t header = us_read_u32(&cursor), first_type = header + us_read_u32(&cursor);
    us_cursor_skip(&cursor, 4);
    size_t strings = header + us_read_u32(&cursor);
    us_cursor_seek(&cursor, first_type);
    for (uint32_t i = 1; i < id && !cursor.failed; i++) {
        us_cursor_skip(&cursor, 4);
        uint32_t info = us_read_u32(&cursor), kind = info >> 24 & 31;
        us_cursor_skip(&cursor, 4 + tails[kind].fixed + tails[kind].each * (size_t)(info & 0xffff));
    }
    size_t name = strings + us_read_u32(&cursor);
    return !id || cursor.failed || name >= types.size ? NULL : (const char *)types.data + name;
}

static void encode_function(struct us_encoder *out, const struct us_stamp *stamp,
                            const struct program *program, uint32_t index, const char *function)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "bpf_prog_%016llx%s%s",
             (unsigned long long)us_load64(program->tags[index], true), *function ? "_" : "",
             function);
    us_encode_ksymbol(out, stamp,
                      &(struct us_ksymbol_fields){.address = program->addresses[index],
                                                  .length = program->lengths[index],
                                                  .name = name});
}

static void synthesize_program(struct us_encoder *out, const struct us_stamp *stamp, uint32_t id)
{
    struct program program = {0};
    struct bpf_prog_info *info = &program.info;
    info->nr_jited_ksyms = info->nr_jited_func_lens = MOST_FUNCTIONS;
    info->nr_prog_tags = info->nr_func_info = MOST_FUNCTIONS;
    info->func_info_rec_size = sizeof *program.functions;
    info->jited_ksyms = (uintptr_t)program.addresses;
    info->jited_func_lens = (uintptr_t)program.lengths;
    info->prog_tags = (uintptr_t)program.tags;
    info->func_info = (uintptr_t)program.functions;
    if (!get_info(BPF_PROG_GET_FD_BY_ID, id, info, sizeof *info))
        return;
    size_t size = 0;
    uint8_t *types = load_types(info->btf_id, &size);
    for (uint32_t i = 0; i < info->nr_jited_ksyms && i < MOST_FUNCTIONS; i++) {
        const char *name =
            types ? type_name((struct us_bytes){types, size}, program.functions[i].type_id) : NULL;
        if (program.addresses[i] && program.lengths[i])
            encode_function(out, stamp, &program, i, name ? name : i ? "F" : info->name);
    }
    free(types);
}

void us_synthesize_loaded_bpf(struct us_encoder *out, const struct us_stamp *stamp)
{
    for (uint32_t id = 0; !call_by_id(BPF_PROG_GET_NEXT_ID, id, &id);)
        synthesize_program(out, stamp, id);
}
