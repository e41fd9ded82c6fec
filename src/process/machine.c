#include "process/machine.h"

#include "process/annotation.h"
#include "process/binaries.h"
#include "process/thread_names.h"
#include "source/format.h"
#include "sys/clock.h"
#include "sys/file.h"

#include <pthread.h>

/* Samples can follow an EXIT record, but by far less than this. */
#define GRACE_NANOSECONDS UINT64_C(100000000)
/* A program may be given its files by the one that it replaces. */
#define BEFORE_EXEC_NANOSECONDS UINT64_C(1000000000)

struct us_machine {
    struct us_binaries binaries;
    struct us_maps_pool pool;
    struct us_tasks tasks;
    struct us_thread_names thread_names;
    uint64_t changes, kernel_changed;
    struct us_maps *kernel;
    bool kernel_mapped, clock_told, has_guest;
    uint32_t collections;
    uint64_t collected_at;
    struct us_record annotated; /* if it has a chunk */
    struct us_mapping guest_kernel;
    const struct us_arch *arch;
    pthread_mutex_t resolving;
};

struct us_machine *us_machine_create(const struct us_recording *recording, struct us_store *store)
{
    struct us_machine *machine = calloc(1, sizeof *machine);
    if (!machine)
        return NULL;
    machine->binaries = (struct us_binaries){.store = store, .recording = recording};
    machine->guest_kernel.name = "[guest.kernel.kallsyms]";
    machine->guest_kernel.region.end = UINT64_MAX;
    machine->pool.seed = us_hash_pair((uintptr_t)machine, (uint64_t)us_clock(CLOCK_MONOTONIC));
    pthread_mutex_init(&machine->resolving, NULL);
    return machine;
}

void us_machine_forget_the_dead(struct us_machine *machine)
{
    machine->pool.reuses_mappings = true;
}

static void drop_annotated(struct us_machine *machine)
{
    if (machine->annotated.chunk)
        us_chunk_release(machine->annotated.chunk);
    machine->annotated.chunk = NULL;
}

void us_machine_destroy(struct us_machine *machine)
{
    if (!machine)
        return;
    drop_annotated(machine);
    pthread_mutex_destroy(&machine->resolving);
    us_binaries_free(&machine->binaries);
    us_maps_pool_free(&machine->pool);
    us_tasks_free(&machine->tasks);
    us_thread_names_free(&machine->thread_names);
    free(machine);
}

static struct us_task *find_task(struct us_machine *machine, uint32_t pid, uint32_t tid)
{
    return us_tasks_find(&machine->tasks, pid, tid);
}

static void clear_address_space(struct us_machine *machine, struct us_task *process)
{
    us_task_unmap(process, &machine->pool);
    process->changed = ++machine->changes;
}

static bool apply_fork(struct us_machine *machine, const struct us_task_fields *fork, uint64_t time)
{
    struct us_task *parent = find_task(machine, fork->parent_pid, fork->parent_tid);
    struct us_task *parent_process = find_task(machine, fork->parent_pid, fork->parent_pid);
    struct us_task *child = find_task(machine, fork->pid, fork->tid);
    if (!parent || !parent_process || !child)
        return false;
    if (child == parent || child == parent_process)
        return true;
    if (!fork->synthesized || !child->comm)
        child->comm = parent->comm;
    child->pid = fork->pid;
    us_tasks_start_life(&machine->tasks, child);
    if (fork->synthesized)
        return true;
    clear_address_space(machine, child);
    child->born = time;
    if (fork->pid == fork->tid) {
        child->maps = us_maps_retain(parent_process->maps);
        child->program = us_mapping_retain(parent_process->program);
        child->highest_address = parent_process->highest_address;
        child->maps_python = parent_process->maps_python;
    }
    return true;
}

static bool apply_comm(struct us_machine *machine, const struct us_comm_fields *comm, uint64_t time)
{
    struct us_task *thread = find_task(machine, comm->pid, comm->tid);
    struct us_task *process = find_task(machine, comm->pid, comm->pid);
    if (machine->pool.reuses_mappings &&
        !us_thread_names_renew(&machine->thread_names, &machine->tasks))
        return false;
    const char *name = us_thread_name(&machine->thread_names, comm->name);
    if (!thread || !process || !name)
        return false;
    thread->comm = name;
    if (comm->exec) {
        us_tasks_start_life(&machine->tasks, thread);
        clear_address_space(machine, process);
        if (!process->born && time > BEFORE_EXEC_NANOSECONDS)
            process->born = time - BEFORE_EXEC_NANOSECONDS;
    }
    return true;
}

static const struct us_arch *recorded_arch(const struct us_recording *recording)
{
    const struct us_arch *arch = us_arch_by_name(recording->arch, recording->big_endian);
    /* Some of perf's commands write a family, such as "x86" or "riscv", which the ELF machine of
     * the programs narrows down. Those may be 32-bit ones under a 64-bit kernel. */
    const struct us_arch *wide =
        us_arch_by_elf(recording->elf_machine, true, recording->big_endian);
    if (wide && (!arch || (arch->word_size == 4 && arch->elf_machine != wide->elf_machine)))
        return wide;
    arch = arch ? arch : us_arch_by_elf(recording->elf_machine, false, recording->big_endian);
    if (!arch && !recording->arch && recording->events.count) {
        const struct us_attr *attr = &recording->events.items[0]->attr;
        arch = us_arch_by_register_mask(attr->user_regs_mask | attr->intr_regs_mask,
                                        recording->big_endian);
    }
    return arch;
}

const struct us_arch *us_machine_arch(const struct us_machine *machine)
{
    return machine->arch ? machine->arch : recorded_arch(machine->binaries.recording);
}

/* A recorder that was killed never wrote the architecture. */
static void learn_arch(struct us_machine *machine, struct us_object *object)
{
    const struct us_recording *recording = machine->binaries.recording;
    if (machine->arch || recording->arch || !object ||
        us_object_key(object)->kind != US_OBJECT_FILE)
        return;
    const struct us_module *module = us_object_module(object);
    if (module && module->arch->big_endian == recording->big_endian) {
        machine->arch = module->arch;
        machine->kernel_changed = ++machine->changes;
    }
}

/* `announced` is the name of code that the kernel generated, or null. */
static bool map_kernel(struct us_machine *machine, struct us_mmap_fields mmap,
                       const char *announced)
{
    bool is_image = strncmp(mmap.path, US_KERNEL_NAME, strlen(US_KERNEL_NAME)) == 0;
    /* A recorder that may not see kernel addresses writes zeros. */
    if (is_image && !mmap.length)
        mmap.length = UINT64_MAX;
    else if (!is_image && !mmap.start)
        return true;
    struct us_mapping *mapping = us_mapping_create(&machine->pool);
    if (!mapping || !us_describe_kernel_mapping(&machine->binaries, &mmap, mapping))
        return false;
    if (announced)
        mapping->name = announced;
    mapping->generated = announced;
    machine->kernel_changed = ++machine->changes;
    machine->kernel_mapped |= !announced;
    return us_maps_replace(&machine->pool, &machine->kernel, mapping->region.start,
                           mapping->region.end, mapping);
}

static bool map_user(struct us_machine *machine, const struct us_record *record,
                     const struct us_mmap_fields *mmap)
{
    struct us_task *process = find_task(machine, mmap->pid, mmap->pid);
    if (!process)
        return false;
    uint64_t end =
        mmap->length > UINT64_MAX - mmap->start ? UINT64_MAX : mmap->start + mmap->length;
    if (end > mmap->start && end - 1 > process->highest_address)
        process->highest_address = end - 1;
    process->changed = ++machine->changes;
    struct us_mapping *mapping = NULL;
    if (mmap->executable) {
        machine->arch = us_machine_arch(machine);
        process->maps_python |= strstr(us_base_name(mmap->path), "python") != NULL;
        mapping = us_mapping_create(&machine->pool);
        struct us_mapper mapper = {machine->arch, process, record->time, record->mapped_file};
        if (!mapping || !us_describe_user_mapping(&machine->binaries, &mapper, mmap, mapping))
            return false;
        if (machine->binaries.origin.is_live && record->type == PERF_RECORD_MMAP2 &&
            mapping->object && !mmap->build_id.size &&
            !us_annotate_mapping(record, mmap, mapping, &machine->annotated))
            return false;
        learn_arch(machine, mapping->object);
        if (!process->program && mapping->object &&
            us_object_key(mapping->object)->kind == US_OBJECT_FILE)
            process->program = us_mapping_retain(mapping);
    }
    return us_maps_replace(&machine->pool, &process->maps, mmap->start, end, mapping);
}

static bool apply_mmap(struct us_machine *machine, const struct us_record *record,
                       const struct us_mmap_fields *mmap)
{
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER) {
        /* `perf inject -B` labels the host's so when it meets them in a sample of the kernel. */
        machine->has_guest |= strncmp(mmap->path, "[guest", strlen("[guest")) == 0;
        if (machine->has_guest || !(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
            return true;
        mode =
            mode == PERF_RECORD_MISC_GUEST_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    }
    const struct us_attr *attr = &record->event->attr;
    if (!machine->clock_told && (attr->flags & US_ATTR_USE_CLOCK_ID) &&
        attr->clock_id == CLOCK_MONOTONIC) {
        us_store_use_monotonic_clock(machine->binaries.store);
        machine->clock_told = true;
    }
    return mode == PERF_RECORD_MISC_KERNEL || mmap->pid == US_NO_TASK
               ? map_kernel(machine, *mmap, NULL)
               : map_user(machine, record, mmap);
}

static bool apply_ksymbol(struct us_machine *machine, const struct us_ksymbol_fields *symbol,
                          uint64_t time)
{
    if (symbol->removed || !symbol->length)
        return true;
    const char *name = us_strings_intern(&machine->binaries.names, symbol->name);
    struct us_mmap_fields mmap = {
        .start = symbol->address, .length = symbol->length, .path = US_KERNEL_NAME};
    return name &&
           us_store_add_kernel_symbol_at(machine->binaries.store, symbol->address, symbol->length,
                                         name, time) &&
           map_kernel(machine, mmap, name);
}

/* Lets go of what only dead processes held: above all of deleted files, which take up the disk. */
static void collect(struct us_machine *machine, const struct us_record *record)
{
    uint64_t now = record->type == US_RECORD_IDLE
                       ? (uint64_t)us_clock(CLOCK_MONOTONIC) - GRACE_NANOSECONDS
                       : record->time;
    if (now < machine->collected_at + GRACE_NANOSECONDS / 2 || now < GRACE_NANOSECONDS)
        return;
    machine->collected_at = now;
    if (us_tasks_unmap_the_dead(&machine->tasks, now - GRACE_NANOSECONDS, &machine->pool))
        machine->kernel_changed = ++machine->changes;
    machine->collections += us_store_collect(machine->binaries.store);
}

const struct us_record *us_machine_annotated(const struct us_machine *machine,
                                             const struct us_record *record)
{
    return machine->annotated.chunk ? &machine->annotated : record;
}

enum us_applied us_machine_apply(struct us_machine *machine, const struct us_record *record)
{
    union {
        struct us_mmap_fields mmap;
        struct us_comm_fields comm;
        struct us_task_fields task;
        struct us_ksymbol_fields ksymbol;
    } fields;
    bool parsed = true;
    bool applied = true;
    drop_annotated(machine);
    if (machine->pool.reuses_mappings)
        collect(machine, record);
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        parsed = us_parse_mmap(record, &fields.mmap);
        applied = parsed && apply_mmap(machine, record, &fields.mmap);
        break;
    case PERF_RECORD_COMM:
        parsed = us_parse_comm(record, &fields.comm);
        applied = parsed && apply_comm(machine, &fields.comm, record->time);
        break;
    case PERF_RECORD_FORK:
        parsed = us_parse_task(record, &fields.task);
        applied = parsed && apply_fork(machine, &fields.task, record->time);
        break;
    case PERF_RECORD_EXIT:
        if (machine->pool.reuses_mappings && us_parse_task(record, &fields.task))
            applied = us_tasks_exit(&machine->tasks, fields.task.pid, fields.task.tid, record->time,
                                    &machine->pool);
        break;
    case PERF_RECORD_KSYMBOL:
        parsed = us_parse_ksymbol(record, &fields.ksymbol);
        applied = parsed && apply_ksymbol(machine, &fields.ksymbol, record->time);
        break;
    default:
        break;
    }
    return applied ? US_APPLIED : parsed ? US_APPLIED_NO_MEMORY : US_APPLIED_MALFORMED;
}

bool us_machine_view(struct us_machine *machine, const struct us_record *sample,
                     struct us_task_view *view)
{
    if (!machine->kernel_mapped &&
        !map_kernel(machine, (struct us_mmap_fields){.path = US_KERNEL_NAME}, NULL))
        return false;
    struct us_task *thread = find_task(machine, sample->pid, sample->tid);
    if (!thread)
        return false;
    uint32_t pid = sample->pid == US_NO_TASK ? thread->pid : sample->pid;
    const struct us_task *process = pid == sample->tid ? thread : find_task(machine, pid, pid);
    if (!process)
        return false;
    machine->arch = us_machine_arch(machine);
    *view = (struct us_task_view){.space_version = process->changed > machine->kernel_changed
                                                       ? process->changed
                                                       : machine->kernel_changed,
                                  .machine = machine,
                                  .kernel_arch = machine->arch,
                                  .comm = thread->comm,
                                  .name_table = machine->thread_names.current,
                                  .user = process->maps,
                                  .kernel = machine->kernel,
                                  .program = process->program,
                                  .highest_address = process->highest_address,
                                  .collections = machine->collections,
                                  .life = thread->life};
    return true;
}

void us_view_hold(const struct us_task_view *view)
{
    view->machine->thread_names.holders[view->name_table]++;
    us_maps_retain(view->user);
    us_maps_retain(view->kernel);
    us_mapping_retain(view->program);
}

void us_view_release(const struct us_task_view *view)
{
    view->machine->thread_names.holders[view->name_table]--;
    us_maps_release(&view->machine->pool, view->user);
    us_maps_release(&view->machine->pool, view->kernel);
    us_mapping_release(&view->machine->pool, view->program);
}

const struct us_region *us_view_region(const struct us_task_view *view, struct us_mapping *mapping)
{
    if (!mapping)
        return NULL;
    if (atomic_load_explicit(&mapping->resolved, memory_order_acquire))
        return &mapping->region;
    struct us_resolution found =
        us_resolve_mapping(&view->machine->binaries, mapping, view->kernel_arch);
    pthread_mutex_lock(&view->machine->resolving);
    if (!atomic_load_explicit(&mapping->resolved, memory_order_relaxed)) {
        mapping->region.kind = found.kind;
        mapping->region.module = found.module;
        mapping->region.bias = found.bias;
        mapping->has_names = found.has_names;
        if (us_mapping_is_lost(mapping))
            us_object_note_missed(mapping->object);
        atomic_store_explicit(&mapping->resolved, true, memory_order_release);
    }
    pthread_mutex_unlock(&view->machine->resolving);
    return &mapping->region;
}

const struct us_region *us_view_find_user(void *view, uint64_t address)
{
    const struct us_task_view *task = view;
    return us_view_region(task, us_maps_find(task->user, address));
}

const struct us_region *us_view_find_kernel(const struct us_task_view *view, uint64_t address)
{
    return us_view_region(view, us_maps_find(view->kernel, address));
}

bool us_describe_generated(const struct us_frame *frame, uint64_t time,
                           struct us_generated_code *code)
{
    const struct us_mapping *mapping = us_frame_mapping(frame);
    struct us_generated_site site = {us_frame_site(frame), time,
                                     mapping->region.end - mapping->region.start};
    return mapping->generated && us_object_describe(mapping->object, site, code);
}

const struct us_region *us_view_guest_kernel(const struct us_task_view *view)
{
    return us_view_region(view, &view->machine->guest_kernel);
}
