#include "record/bpf/programs.h"

#include "record/bpf/kernel_types.h"
#include "record/bpf/libbpf.h"
#include "record/system.h"

#ifdef UNSPOOL_BPF

#include "record/bpf/object.inc"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <unistd.h>

static const char *const names[US_BPF_HANDLES] = {
    [US_BPF_ON_SAMPLE] = "on_sample",       [US_BPF_ON_SWITCH] = "on_switch",
    [US_BPF_ON_WAKING] = "on_waking",       [US_BPF_DESCRIBE_THREAD] = "describe_thread",
    [US_BPF_OUTPUTS] = "outputs",           [US_BPF_MAX_PAGES] = ".data.max_pages",
    [US_BPF_STASHES] = "stashes",           [US_BPF_THREADS] = "threads",
    [US_BPF_ON_RESUME] = "on_resume",       [US_BPF_PLANS] = "python_plans",
    [US_BPF_JOURNALS] = "journals",         [US_BPF_HAS_PLANS] = ".data.has_plans",
    [US_BPF_WRITE_SAMPLE] = "write_sample",
};

struct loader {
    struct us_libbpf libbpf;
    struct bpf_object *object;
};

static struct bpf_map *map(const struct loader *loader, const char *name)
{
    return loader->libbpf.bpf_object__find_map_by_name(loader->object, name);
}

static struct bpf_program *program(const struct loader *loader, enum us_bpf_handle handle)
{
    return loader->libbpf.bpf_object__find_program_by_name(loader->object, names[handle]);
}

/* Asked first, since being refused takes as long as being loaded. */
static bool has_capabilities(void)
{
    uint64_t held = 0;
    uint64_t needed = UINT64_C(1) << CAP_BPF | UINT64_C(1) << CAP_PERFMON;
    us_task_status((uint32_t)getpid(), "CapEff", 16, &held);
    return held >> CAP_SYS_ADMIN & 1 || (held & needed) == needed;
}

static const char *find_fields(struct us_wire_settings *settings)
{
#define PATH_OF(name, path) path,
    static const char *const common[] = {US_KERNEL_FIELDS(PATH_OF)};
    static const char *const all[] = {US_ALL_FIELDS(PATH_OF)};
    if (!us_find_kernel_fields("/sys/kernel/btf/vmlinux", all, US_FIELD_COUNT, settings->fields))
        return "this kernel has no BTF";
    bool knows_cpu = false;
    for (size_t i = 0; i < US_FIELD_RESUME_TRACEPOINT; i++) {
        bool found = settings->fields[i] != US_FIELD_ABSENT;
        if (i < US_COUNT_OF(common) && !found)
            return "this kernel's structures are not as it expects";
        knows_cpu |= i >= US_COUNT_OF(common) && found;
    }
    for (size_t i = US_FIELD_RESUME_TRACEPOINT; i < US_FIELD_COUNT; i++)
        settings->journals_switches &= settings->fields[i] != US_FIELD_ABSENT;
    settings->writes_samples &= settings->fields[US_FIELD_OF_OWN_SAMPLES] != US_FIELD_ABSENT;
    return knows_cpu ? NULL : "it serves only " US_SERVED_CPUS " kernels";
}

static bool configure(const struct loader *loader, const struct us_program_wishes *wishes)
{
    const struct us_libbpf *libbpf = &loader->libbpf;
    bool waits = wishes->settings.wait_period != 0;
    bool resumes = waits && wishes->settings.fields[US_FIELD_RESUME_TRACEPOINT] != US_FIELD_ABSENT;
    const struct {
        const char *name;
        uint32_t entries;
    } sizes[] = {
        {"lanes", wishes->cpus * US_WIRE_LANES_PER_CPU},
        {"python_walks", wishes->cpus * US_WIRE_LANES_PER_CPU},
        {"outputs", wishes->cpus},
        {"journals", wishes->cpus},
        {"shadows", wishes->cpus * wishes->settings.shadow_pages},
    };
    int failed = libbpf->bpf_map__set_initial_value(map(loader, ".rodata.settings"),
                                                    &wishes->settings, sizeof wishes->settings);
    for (size_t i = 0; i < US_COUNT_OF(sizes); i++)
        failed |= libbpf->bpf_map__set_max_entries(map(loader, sizes[i].name), sizes[i].entries);
    failed |= libbpf->bpf_map__set_autocreate(map(loader, "threads"), waits);
    failed |= libbpf->bpf_map__set_autocreate(map(loader, "stashes"), waits && !resumes);
    failed |= libbpf->bpf_map__set_autocreate(map(loader, "journals"),
                                              wishes->settings.journals_switches);
    bool writes = wishes->settings.writes_samples;
    failed |= libbpf->bpf_program__set_autoload(program(loader, US_BPF_WRITE_SAMPLE), writes);
    failed |= libbpf->bpf_program__set_autoload(program(loader, US_BPF_ON_SAMPLE), !writes);
    failed |= libbpf->bpf_program__set_autoload(program(loader, US_BPF_ON_RESUME), resumes);
    failed |= libbpf->bpf_program__set_autoload(program(loader, US_BPF_ON_SWITCH), waits);
    failed |= libbpf->bpf_program__set_autoload(program(loader, US_BPF_ON_WAKING), wishes->wakers);
    failed |= libbpf->bpf_program__set_autoload(program(loader, US_BPF_DESCRIBE_THREAD),
                                                wishes->sleepers || resumes);
    return !failed;
}

/* Newer versions of libbpf have a descriptor even for a map that they did not create. */
static int map_descriptor(const struct loader *loader, enum us_bpf_handle handle)
{
    const struct bpf_map *found = map(loader, names[handle]);
    return loader->libbpf.bpf_map__autocreate(found) ? loader->libbpf.bpf_map__fd(found) : -1;
}

/* Copies of the descriptors outlive the object, and all the memory that libbpf needed for it. */
static bool take_handles(const struct loader *loader, int handles[US_BPF_HANDLES])
{
    for (enum us_bpf_handle handle = 0; handle < US_BPF_HANDLES; handle++) {
        int own = handle < US_BPF_OUTPUTS ? loader->libbpf.bpf_program__fd(program(loader, handle))
                                          : map_descriptor(loader, handle);
        if (own >= 0 && (handles[handle] = fcntl(own, F_DUPFD_CLOEXEC, 3)) < 0)
            return false;
    }
    return true;
}

static const char *load(struct us_program_wishes *wishes, int handles[US_BPF_HANDLES])
{
    struct loader loader;
    const struct us_libbpf *libbpf = &loader.libbpf;
    if (!has_capabilities())
        return "it needs root, or CAP_BPF and CAP_PERFMON";
    const char *obstacle = find_fields(&wishes->settings);
    if (obstacle)
        return obstacle;
    if (!us_libbpf_load(&loader.libbpf))
        return "libbpf 1 is not installed";
    /* libbpf prints by default, and the program that we are part of may have its own printer. */
    bool quiet = !getenv("UNSPOOL_BPF_LOG");
    libbpf_print_fn_t printer = quiet ? libbpf->libbpf_set_print(NULL) : NULL;
    loader.object = libbpf->bpf_object__open_mem(bpf_object, sizeof bpf_object, NULL);
    bool loaded = loader.object && configure(&loader, wishes) &&
                  !libbpf->bpf_object__load(loader.object) && take_handles(&loader, handles);
    int cause = errno;
    libbpf->bpf_object__close(loader.object);
    if (quiet)
        libbpf->libbpf_set_print(printer);
    if (loaded)
        return NULL;
    return cause == EPERM
               ? "the kernel forbids it here, as in a container or under lockdown"
               : "the kernel refused it; it needs Linux 5.17 and net.core.bpf_jit_enable=1";
}

#else

static const char *load(struct us_program_wishes *wishes, int handles[US_BPF_HANDLES])
{
    (void)wishes;
    (void)handles;
    return "this unspool was built without clang or libbpf";
}

#endif

const char *us_load_programs(const struct us_program_wishes *wishes, int handles[US_BPF_HANDLES])
{
    for (size_t i = 0; i < US_BPF_HANDLES; i++)
        handles[i] = -1;
    struct us_program_wishes completed = *wishes;
    return load(&completed, handles);
}
