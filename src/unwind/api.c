/* The functions of <unspool/unwind.h>. */
#include <unspool/unwind.h>

#include "arch/host.h"
#include "unwind/image.h"
#include "unwind/public.h"
#include "unwind/walk.h"

#include <link.h>

struct unspool_unwinder {
    const struct us_arch *arch;
    struct us_unwinder *walker; /* made on first use, and dropped with the modules that it cached */
    US_VEC(struct us_image *) images;
    US_VEC(struct us_region) regions; /* ascending */
    struct us_frame frames[US_MAX_FRAMES];
};

#ifndef US_HOST_ARCH
void unspool_regs_load(struct unspool_regs *regs)
{
    regs->mask = 0;
}
#endif

static const struct us_arch *arch_named(const char *name, struct us_error *error)
{
    const struct us_arch *arch = us_arch_host();
    if (name)
        for (size_t i = 0; (arch = us_arch_at(i)) && strcmp(arch->name, name) != 0; i++)
            continue;
    if (!arch)
        us_fail(error, US_ERROR_USAGE, "cannot unwind %s", name ? name : "this host's CPU");
    return arch;
}

static struct unspool_unwinder *create(const struct unspool_unwinder_options *given,
                                       struct us_error *error)
{
    struct unspool_unwinder_options options;
    if (!us_read_options(&options, sizeof options, given, error))
        return NULL;
    const struct us_arch *arch = arch_named(options.arch, error);
    if (!arch)
        return NULL;
    struct unspool_unwinder *unwinder = calloc(1, sizeof *unwinder);
    if (unwinder)
        unwinder->arch = arch;
    else
        us_fail_memory(error);
    return unwinder;
}

struct unspool_unwinder *unspool_unwinder_create(const struct unspool_unwinder_options *options,
                                                 struct unspool_error *error)
{
    struct us_error failure;
    struct unspool_unwinder *unwinder = create(options, &failure);
    if (!unwinder)
        us_publish_error(&failure, error);
    return unwinder;
}

static void destroy_image(struct us_image *image)
{
    us_image_release(image);
    free(image);
}

void unspool_unwinder_clear(struct unspool_unwinder *unwinder)
{
    if (unwinder->walker)
        us_unwinder_destroy(unwinder->walker);
    unwinder->walker = NULL;
    for (size_t i = 0; i < unwinder->images.count; i++)
        destroy_image(unwinder->images.items[i]);
    us_vec_free(&unwinder->images);
    us_vec_free(&unwinder->regions);
}

void unspool_unwinder_destroy(struct unspool_unwinder *unwinder)
{
    if (unwinder)
        unspool_unwinder_clear(unwinder);
    free(unwinder);
}

/* The index of the first region that ends above `address`. */
static size_t first_region_above(const struct unspool_unwinder *unwinder, uint64_t address)
{
    size_t low = 0;
    for (size_t high = unwinder->regions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (unwinder->regions.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct us_region *find_region(void *context, uint64_t address)
{
    const struct unspool_unwinder *unwinder = context;
    size_t index = first_region_above(unwinder, address);
    if (index == unwinder->regions.count || unwinder->regions.items[index].start > address)
        return NULL;
    return &unwinder->regions.items[index];
}

static bool insert_region(struct unspool_unwinder *unwinder, struct us_region region,
                          struct us_error *error)
{
    size_t index = first_region_above(unwinder, region.start);
    size_t above = unwinder->regions.count - index;
    if (region.end < region.start || (above && unwinder->regions.items[index].start < region.end))
        return us_fail(error, US_ERROR_USAGE, "the module's code at 0x%llx overlaps other code",
                       (unsigned long long)region.start);
    if (!us_vec_reserve(&unwinder->regions, unwinder->regions.count + 1))
        return us_fail_memory(error);
    struct us_region *place = &unwinder->regions.items[index];
    memmove(place + 1, place, above * sizeof *place);
    *place = region;
    unwinder->regions.count++;
    return true;
}

static void remove_regions(struct unspool_unwinder *unwinder, const struct us_module *module)
{
    size_t kept = 0;
    for (size_t i = 0; i < unwinder->regions.count; i++)
        if (unwinder->regions.items[i].module != module)
            unwinder->regions.items[kept++] = unwinder->regions.items[i];
    unwinder->regions.count = kept;
}

static bool map_image(struct unspool_unwinder *unwinder, struct us_image *image, uint64_t bias,
                      struct us_error *error)
{
    for (size_t i = 0; i < image->segments.count; i++) {
        const struct us_segment *segment = &image->segments.items[i];
        /* A 32-bit loader's arithmetic wraps. */
        uint64_t start = (segment->address + bias) & (unwinder->arch->code_mask | 1);
        struct us_region region = {start, start + segment->bytes.size, start - segment->address,
                                   &image->module, US_REGION_MODULE};
        if (segment->executable && !insert_region(unwinder, region, error))
            return false;
    }
    if (!unwinder->walker)
        unwinder->walker = us_unwinder_create();
    return (unwinder->walker && us_vec_push(&unwinder->images, image)) || us_fail_memory(error);
}

/* `bytes` are a file, or the program headers of a loaded module. On failure nothing changes. */
static bool add(struct unspool_unwinder *unwinder, struct us_bytes bytes, uint64_t bias,
                bool loaded, struct us_error *error)
{
    struct us_image *image = calloc(1, sizeof *image);
    if (!image)
        return us_fail_memory(error);
    if ((loaded ? us_image_from_loaded(image, unwinder->arch, bytes, (uintptr_t)bias, error)
                : us_image_from_file(image, unwinder->arch, bytes, error)) &&
        map_image(unwinder, image, bias, error))
        return true;
    remove_regions(unwinder, &image->module);
    destroy_image(image);
    return false;
}

enum unspool_status unspool_unwinder_add(struct unspool_unwinder *unwinder,
                                         const struct unspool_module *module,
                                         struct unspool_error *error)
{
    struct us_error failure;
    struct unspool_module ours;
    if (us_read_options(&ours, sizeof ours, module, &failure) &&
        add(unwinder, (struct us_bytes){ours.image, ours.image_size}, ours.bias, false, &failure))
        return UNSPOOL_OK;
    return us_publish_error(&failure, error);
}

struct visit {
    struct unspool_unwinder *unwinder;
    struct us_error failure;
};

static int add_loaded(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct visit *visit = context;
    struct us_bytes headers = {(const uint8_t *)info->dlpi_phdr,
                               info->dlpi_phnum * sizeof *info->dlpi_phdr};
    return !add(visit->unwinder, headers, info->dlpi_addr, true, &visit->failure);
}

enum unspool_status unspool_unwinder_load_self(struct unspool_unwinder *unwinder,
                                               struct unspool_error *error)
{
    struct visit visit = {.unwinder = unwinder};
    if (unwinder->arch != us_arch_host()) {
        us_fail(&visit.failure, US_ERROR_USAGE, "this process is not %s", unwinder->arch->name);
        return us_publish_error(&visit.failure, error);
    }
    unspool_unwinder_clear(unwinder);
    return dl_iterate_phdr(add_loaded, &visit) ? us_publish_error(&visit.failure, error)
                                               : UNSPOOL_OK;
}

static void walk(struct unspool_unwinder *unwinder, const struct unspool_regs *given,
                 const struct unspool_memory *memory, struct us_stack *stack)
{
    struct us_regs regs;
    if (!us_arch_import_own_regs(unwinder->arch, given->mask, given->value, &regs)) {
        stack->end = US_END_UNKNOWN_REGISTER;
    } else if (!unwinder->regions.count) {
        stack->frames[stack->count++] =
            (struct us_frame){.ip = regs.pc & unwinder->arch->code_mask, .exact = true};
        stack->end = US_END_UNMAPPED;
    } else {
        uint64_t highest = unwinder->regions.items[unwinder->regions.count - 1].end - 1;
        struct us_space space = {
            .find = find_region, .context = unwinder, .highest_address = highest};
        struct us_snapshot snapshot = {.arch = unwinder->arch,
                                       .space = &space,
                                       .regs = &regs,
                                       .stack = {memory->address, {memory->bytes, memory->length}}};
        us_unwind(unwinder->walker, &snapshot, stack);
    }
}

size_t unspool_unwind(struct unspool_unwinder *unwinder, const struct unspool_regs *regs,
                      const struct unspool_memory *stack, struct unspool_unwound_frame *frames,
                      size_t capacity, enum unspool_end *end)
{
    enum { LEAST_CAPACITY = 2 };
    struct us_stack result = {.frames = unwinder->frames, .capacity = US_MAX_FRAMES};
    if (capacity < US_MAX_FRAMES)
        result.capacity = capacity < LEAST_CAPACITY ? LEAST_CAPACITY : capacity;
    walk(unwinder, regs, stack, &result);
    if (result.count > capacity) {
        result.count = capacity;
        result.end = US_END_DEPTH_LIMIT;
    }
    for (size_t i = 0; i < result.count; i++) {
        const struct us_frame *frame = &result.frames[i];
        frames[i] = (struct unspool_unwound_frame){frame->ip, frame->via,
                                                   !(frame->exact | frame->trampoline)};
    }
    if (end)
        *end = (enum unspool_end)result.end;
    return result.count;
}
