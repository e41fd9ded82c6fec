#include "record/synthesize.h"

#include "record/system.h"
#include "source/format.h"

#include <stdio.h>

static const char *next_field(char **line)
{
    const char *field = strsep(line, " ");
    return field ? field : "";
}

static void unescape_newlines(char *path)
{
    for (char *at = path; (at = strstr(at, "\\012")); at++) {
        *at = '\n';
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
}

bool us_parse_maps_line(char *line, struct us_mmap_fields *mapping)
{
    char *dash;
    mapping->start = strtoull(next_field(&line), &dash, 16);
    if (*dash != '-')
        return false;
    mapping->length = strtoull(dash + 1, NULL, 16) - mapping->start;
    mapping->executable = strchr(next_field(&line), 'x') != NULL;
    mapping->file_offset = strtoull(next_field(&line), NULL, 16);
    next_field(&line); /* the device */
    if (!line)
        return false;
    mapping->inode = strtoull(line, &line, 10);
    line += strspn(line, " ");
    unescape_newlines(line);
    mapping->path = *line && strncmp(line, "[anon:", 6) != 0 ? line : "//anon";
    return true;
}

/* False when this thread shows none, as a leader that has exited does. */
static bool synthesize_mappings(struct us_encoder *out, const struct us_stamp *stamp, uint32_t pid,
                                uint32_t tid)
{
    char *maps = us_system_file(NULL, "/proc/%u/task/%u/maps", pid, tid);
    bool any = maps && *maps;
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        struct us_mmap_fields mapping = {.pid = pid, .tid = pid};
        if (us_parse_maps_line(line, &mapping) && mapping.executable)
            us_encode_mmap(out, stamp, PERF_RECORD_MISC_USER, &mapping);
    }
    free(maps);
    return any;
}

static void synthesize_thread(struct us_encoder *out, const struct us_stamp *stamp,
                              const struct us_task_fields *task)
{
    char name[128];
    if (!us_system_text(name, sizeof name, "/proc/%u/task/%u/comm", task->pid, task->tid))
        return;
    us_encode_task(out, stamp, PERF_RECORD_FORK, task);
    us_encode_comm(out, stamp,
                   &(struct us_comm_fields){.pid = task->pid, .tid = task->tid, .name = name});
}

void us_synthesize_process(struct us_encoder *out, const struct us_stamp *stamp, uint32_t pid)
{
    uint64_t parent;
    if (!us_task_status(pid, "PPid", 10, &parent))
        return;
    struct us_task_ids tids = {0};
    out->failed |= !us_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        uint32_t creator = tids.items[i] == pid ? (uint32_t)parent : pid;
        synthesize_thread(out, stamp,
                          &(struct us_task_fields){.pid = pid,
                                                   .parent_pid = creator,
                                                   .tid = tids.items[i],
                                                   .parent_tid = creator,
                                                   .synthesized = true});
    }
    for (size_t i = 0; i < tids.count; i++)
        if (synthesize_mappings(out, stamp, pid, tids.items[i]))
            break;
    us_vec_free(&tids);
}

/* Both come early in the list, and the rest of it takes the kernel tens of milliseconds. */
static const char *find_kernel_start(uint64_t *address)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return NULL;
    const char *mapping = NULL;
    for (char line[1024]; !mapping && fgets(line, sizeof line, symbols);) {
        *address = strtoull(line, NULL, 16);
        if (strstr(line, " _text\n"))
            mapping = "[kernel.kallsyms]_text";
        else if (strstr(line, " _stext\n"))
            mapping = "[kernel.kallsyms]_stext";
    }
    fclose(symbols);
    return mapping;
}

/* Reads "NAME SIZE USERS DEPENDENTS STATE ADDRESS". */
static bool parse_module(char *line, char name[128], struct us_mmap_fields *module)
{
    snprintf(name, 128, "[%s]", next_field(&line));
    *module = (struct us_mmap_fields){.pid = US_NO_TASK, .executable = true, .path = name};
    module->length = strtoull(next_field(&line), NULL, 10);
    for (int skipped = 0; skipped < 3; skipped++)
        next_field(&line);
    module->start = strtoull(next_field(&line), NULL, 16);
    return module->start != 0;
}

struct module {
    struct us_mmap_fields mapping;
    char name[128];
};

static int by_start(const void *left, const void *right)
{
    uint64_t first = ((const struct module *)left)->mapping.start;
    uint64_t second = ((const struct module *)right)->mapping.start;
    return (first > second) - (first < second);
}

/* samply looks for the kernel in MMAP records only. They are MMAP2 without the file's identity. */
static void encode_kernel_mapping(struct us_encoder *out, const struct us_stamp *stamp,
                                  const struct us_mmap_fields *mapping)
{
    enum { IDENTITY_AT = 40, PATH_AT = 72 };
    struct us_encoder newer = {.big_endian = out->big_endian};
    us_encode_mmap(&newer, stamp, PERF_RECORD_MISC_KERNEL, mapping);
    out->failed |= newer.failed;
    if (!newer.failed) {
        struct us_bytes bytes = us_encoded(&newer);
        size_t start = us_encode_begin(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);
        us_encode_bytes(out, bytes.data + US_RECORD_HEADER_SIZE,
                        IDENTITY_AT - US_RECORD_HEADER_SIZE);
        us_encode_bytes(out, bytes.data + PATH_AT, bytes.size - PATH_AT);
        us_encode_end(out, start);
    }
    us_encoder_free(&newer);
}

static void end_before(struct us_mmap_fields *mapping, uint64_t address)
{
    if (address > mapping->start && address - mapping->start < mapping->length)
        mapping->length = address - mapping->start;
}

bool us_synthesize_kernel(struct us_encoder *out, const struct us_stamp *stamp)
{
    struct us_mmap_fields kernel = {.pid = US_NO_TASK, .executable = true};
    kernel.path = find_kernel_start(&kernel.start);
    if (!kernel.path || !kernel.start)
        return false;
    kernel.file_offset = kernel.start;
    kernel.length = UINT64_MAX - kernel.start;

    US_VEC(struct module) modules = {0};
    char *list = us_system_file(NULL, "/proc/modules");
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        struct module module;
        if (parse_module(line, module.name, &module.mapping)) {
            out->failed |= !us_vec_push(&modules, module);
            end_before(&kernel, module.mapping.start);
        }
    }
    free(list);
    encode_kernel_mapping(out, stamp, &kernel);

    /* A module's size counts its data, which newer kernels keep elsewhere. */
    if (modules.count)
        qsort(modules.items, modules.count, sizeof *modules.items, by_start);
    for (size_t i = 0; i < modules.count; i++) {
        struct module *module = &modules.items[i];
        module->mapping.path = module->name;
        if (i + 1 < modules.count)
            end_before(&module->mapping, module[1].mapping.start);
        encode_kernel_mapping(out, stamp, &module->mapping);
    }
    us_vec_free(&modules);
    return true;
}
