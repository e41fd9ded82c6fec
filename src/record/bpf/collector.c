#include "record/bpf/collector.h"

#include "source/layout.h"

#include <linux/bpf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SMALLEST_RING = 256 << 10,
    /* The outermost megabyte of a stack, or less where that would take more than 64 MB in all. */
    MOST_SHADOW_PAGES = 256,
    ALL_SHADOW_PAGES = 16384,
    STASH_BYTES = US_WIRE_STASHES * sizeof(struct us_wire_stash),
};

static int call_kernel(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

static union bpf_attr *cleared(union bpf_attr *attr)
{
    return memset(attr, 0, sizeof *attr);
}

static bool store(int map, uint32_t key, uint32_t value)
{
    union bpf_attr attr;
    cleared(&attr)->map_fd = (uint32_t)map;
    attr.key = (uintptr_t)&key;
    attr.value = (uintptr_t)&value;
    return !call_kernel(BPF_MAP_UPDATE_ELEM, &attr);
}

/* A journal names each thread that arrives, and that is right only if all are recorded of whose
 * birth we hear. */
static bool records_every_child(const struct us_target *target)
{
    for (size_t i = 0; i < target->tasks.count; i++)
        if (!target->tasks.items[i].sampled ||
            !(target->tasks.items[i].inherit || target->system_wide))
            return false;
    return !target->cgroups.count;
}

/* A program on a tracepoint would run for every task, and decide for other recorders too. */
static bool can_serve(const struct us_event_spec *spec)
{
    return spec->attr.type != PERF_TYPE_TRACEPOINT && spec->attr.sample_period &&
           spec->role != US_ROLE_WAKERS;
}

/* Whether the programs know all that the samples hold, and of which event they are. */
static bool can_write_samples(const struct us_plan *plan)
{
    const uint64_t known = US_SAMPLE_ID_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
                           PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    for (size_t i = 1; i < plan->events.count; i++)
        if (can_serve(&plan->events.items[i]) && plan->events.items[i].role != US_ROLE_SWITCHES)
            return false;
    const struct us_event_spec *first = plan->events.items;
    const struct perf_event_attr *attr = &first->attr;
    return can_serve(first) && !(attr->sample_type & ~known) && !attr->precise_ip &&
           !(attr->sample_regs_user >> US_WIRE_REGISTERS) &&
           attr->sample_max_stack == US_WIRE_CHAIN;
}

static struct us_program_wishes wishes_of(const struct us_plan *plan,
                                          const struct us_target *target)
{
    struct stat pid_namespace = {0};
    stat("/proc/self/ns/pid", &pid_namespace);
    uint32_t cpus = target->cpus.items[target->cpus.count - 1] + 1;
    uint32_t share = ALL_SHADOW_PAGES / cpus;
    return (struct us_program_wishes){
        .settings = {.wait_period = plan->wait_period,
                     /* The top bit keeps it from being half of a period or a count. */
                     .cookie = (uint32_t)us_now() | UINT32_C(1) << 31,
                     .shadow_pages = share < MOST_SHADOW_PAGES ? share : MOST_SHADOW_PAGES,
                     .pid_namespace = (uint32_t)pid_namespace.st_ino,
                     .journals_switches = plan->wait_period && records_every_child(target),
                     .system_wide = target->system_wide,
                     .writes_samples = can_write_samples(plan)},
        .cpus = cpus,
        .wakers = plan->wakers,
        .sleepers = plan->wait_period && !target->starts_at_exec,
    };
}

static size_t journal_bytes(const struct us_collector *collector)
{
    return collector->wishes.cpus * sizeof *collector->journals;
}

/* Null if the map is not needed too. */
static void *map_memory(int map, size_t size, bool *failed)
{
    void *memory = map < 0 ? NULL : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    *failed |= memory == MAP_FAILED;
    return memory == MAP_FAILED ? NULL : memory;
}

const char *us_collector_load(struct us_collector *collector, struct us_plan *plan,
                              const struct us_target *target)
{
    bool useful = false;
    for (size_t i = 0; i < plan->events.count; i++)
        useful |= can_serve(&plan->events.items[i]);
    if (!useful)
        return "it does not serve tracepoints";
    *collector = (struct us_collector){.loaded = true, .wishes = wishes_of(plan, target)};
    const char *obstacle = us_load_programs(&collector->wishes, collector->handles);
    if (obstacle)
        return obstacle;
    bool failed = false;
    collector->stashes = map_memory(collector->handles[US_BPF_STASHES], STASH_BYTES, &failed);
    collector->journals =
        map_memory(collector->handles[US_BPF_JOURNALS], journal_bytes(collector), &failed);
    if (failed)
        return "its memory cannot be mapped";
    bool takes_dumps = false;
    for (size_t i = 0; i < plan->events.count; i++) {
        struct us_event_spec *spec = &plan->events.items[i];
        enum us_bpf_handle program = spec->role == US_ROLE_SWITCHES ? US_BPF_ON_SWITCH
                                     : collector->handles[US_BPF_WRITE_SAMPLE] >= 0
                                         ? US_BPF_WRITE_SAMPLE
                                         : US_BPF_ON_SAMPLE;
        if (can_serve(spec)) {
            spec->program = collector->handles[program];
            spec->program_writes = program != US_BPF_ON_SAMPLE;
        }
        spec->attr.context_switch &= !collector->journals;
        takes_dumps |= spec->attr.type == PERF_TYPE_TRACEPOINT;
    }
    /* The rings are sized for dumps, and a copy mostly takes far less than a quarter of one. */
    uint64_t fewer = plan->samples_per_second / 4;
    if (!takes_dumps)
        plan->samples_per_second = fewer > US_DEFAULT_FREQUENCY ? fewer : US_DEFAULT_FREQUENCY;
    return NULL;
}

/* Its records are laid out like the first event's as far as their ids go, because it may be the one
 * that reports a loss. */
static struct perf_event_attr conduit_attr(const struct perf_event_attr *first)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = first->size,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = 1,
        .sample_type =
            (first->sample_type & US_SAMPLE_ID_FIELDS) | PERF_SAMPLE_IP | PERF_SAMPLE_RAW,
        .read_format = first->read_format & US_FORMAT_LOST,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = first->clockid,
    };
}

static bool add_conduit(struct us_collector *collector, struct perf_event_attr *attr,
                        const struct us_counters *counters, size_t index)
{
    const struct us_channel *channel = &counters->channels.items[index];
    struct us_conduit conduit = {
        (int)syscall(SYS_perf_event_open, attr, -1, (int)channel->cpu, -1, PERF_FLAG_FD_CLOEXEC),
        index, 0};
    if (conduit.descriptor < 0)
        return false;
    if (!ioctl(conduit.descriptor, PERF_EVENT_IOC_ID, &conduit.id) &&
        !ioctl(conduit.descriptor, PERF_EVENT_IOC_SET_OUTPUT,
               channel->counters.items[0].descriptor) &&
        store(collector->handles[US_BPF_OUTPUTS], channel->cpu, (uint32_t)conduit.descriptor) &&
        us_vec_push(&collector->conduits, conduit))
        return true;
    close(conduit.descriptor);
    return false;
}

/* True too if the program is not needed. */
static bool attach(struct us_collector *collector, enum us_bpf_handle program,
                   const char *tracepoint)
{
    if (collector->handles[program] < 0)
        return true;
    union bpf_attr attr;
    cleared(&attr)->raw_tracepoint.prog_fd = (uint32_t)collector->handles[program];
    attr.raw_tracepoint.name = (uintptr_t)tracepoint;
    int link = call_kernel(BPF_RAW_TRACEPOINT_OPEN, &attr);
    if (link < 0 || us_vec_push(&collector->links, link))
        return link >= 0;
    close(link);
    return false;
}

const char *us_collector_connect(struct us_collector *collector, const struct us_plan *plan,
                                 const struct us_counters *counters)
{
    if (counters->ring_size < SMALLEST_RING)
        return "the ring buffers are too small for it";
    struct perf_event_attr attr = conduit_attr(&plan->events.items[0].attr);
    collector->format = us_piece_format(attr.sample_type, collector->wishes.settings.cookie);
    size_t pages = counters->ring_size / 2 / US_WIRE_PAGE;
    bool ok = store(collector->handles[US_BPF_MAX_PAGES], 0,
                    pages < US_WIRE_MAX_PAGES ? (uint32_t)pages : US_WIRE_MAX_PAGES);
    for (size_t i = 0; ok && i < counters->channels.count; i++)
        ok = !counters->channels.items[i].has_samples || add_conduit(collector, &attr, counters, i);
    return ok && attach(collector, US_BPF_ON_WAKING, "sched_waking") &&
                   attach(collector, US_BPF_ON_RESUME, "sched_exit_tp")
               ? NULL
               : "the kernel would not connect it";
}

bool us_collector_add_ids(const struct us_collector *collector, struct us_recording *recording,
                          struct us_error *error)
{
    for (size_t i = 0; i < collector->conduits.count; i++)
        if (!us_recording_add_id(recording, recording->events.items[0],
                                 collector->conduits.items[i].id, error))
            return false;
    return true;
}

void us_collector_close(struct us_collector *collector)
{
    if (!collector->loaded)
        return;
    for (size_t i = 0; i < collector->links.count; i++)
        close(collector->links.items[i]);
    for (size_t i = 0; i < collector->conduits.count; i++)
        close(collector->conduits.items[i].descriptor);
    for (size_t i = 0; i < US_BPF_HANDLES; i++)
        if (collector->handles[i] >= 0)
            close(collector->handles[i]);
    if (collector->stashes)
        munmap(collector->stashes, STASH_BYTES);
    if (collector->journals)
        munmap(collector->journals, journal_bytes(collector));
    us_vec_free(&collector->conduits);
    us_vec_free(&collector->links);
    *collector = (struct us_collector){0};
}

void us_collector_set_plan(const struct us_collector *collector, struct us_plan_key key,
                           struct us_bytes plan)
{
    store(collector->handles[US_BPF_HAS_PLANS], 0, true);
    union bpf_attr attr;
    cleared(&attr)->map_fd = (uint32_t)collector->handles[US_BPF_PLANS];
    attr.key = (uintptr_t)&key;
    attr.value = (uintptr_t)plan.data;
    call_kernel(plan.size ? BPF_MAP_UPDATE_ELEM : BPF_MAP_DELETE_ELEM, &attr);
}

uint64_t us_collector_lost(const struct us_collector *collector, size_t channel)
{
    for (size_t i = 0; i < collector->conduits.count; i++) {
        const struct us_conduit *conduit = &collector->conduits.items[i];
        uint64_t value_and_lost[2];
        if (conduit->channel == channel && read(conduit->descriptor, value_and_lost,
                                                sizeof value_and_lost) == sizeof value_and_lost)
            return value_and_lost[1];
    }
    return 0;
}

bool us_collector_describe(const struct us_collector *collector, uint32_t tid,
                           struct us_wire_description *description)
{
    if (!collector->loaded || collector->handles[US_BPF_DESCRIBE_THREAD] < 0)
        return false;
    /* The id opens union bpf_iter_link_info, where headers before Linux 6.1 have no name for it. */
    union bpf_attr attr;
    cleared(&attr)->link_create.prog_fd = (uint32_t)collector->handles[US_BPF_DESCRIBE_THREAD];
    attr.link_create.attach_type = BPF_TRACE_ITER;
    attr.link_create.iter_info = (uintptr_t)&tid;
    attr.link_create.iter_info_len = sizeof tid;
    int link = call_kernel(BPF_LINK_CREATE, &attr);
    if (link < 0)
        return false;
    cleared(&attr)->iter_create.link_fd = (uint32_t)link;
    int iterator = call_kernel(BPF_ITER_CREATE, &attr);
    close(link);
    if (iterator < 0)
        return false;
    /* An older kernel ignores the id, and describes every thread. */
    char more;
    bool found = read(iterator, description, sizeof *description) == sizeof *description &&
                 read(iterator, &more, sizeof more) == 0;
    close(iterator);
    return found;
}

/* Not the iterator's job: the kernel keeps samples from interrupting a change to the map only in a
 * system call. */
void us_collector_adopt(const struct us_collector *collector,
                        struct us_wire_description *description)
{
    description->thread.left_at = us_now();
    union bpf_attr attr;
    cleared(&attr)->map_fd = (uint32_t)collector->handles[US_BPF_THREADS];
    attr.key = (uintptr_t)&description->kernel_id;
    attr.value = (uintptr_t)&description->thread;
    attr.flags = BPF_NOEXIST;
    call_kernel(BPF_MAP_UPDATE_ELEM, &attr);
}
