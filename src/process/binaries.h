/* From what a record says is mapped to the binary behind it. */
#ifndef US_PROCESS_BINARIES_H
#define US_PROCESS_BINARIES_H

#include "base/strings.h"
#include "process/provenance.h"
#include "process/tasks.h"
#include "source/records.h"

/* Start it zeroed, but for the first two fields. */
struct us_binaries {
    struct us_store *store;
    const struct us_recording *recording;
    struct us_strings names;
    struct us_map listed;   /* name number to index in recording->binaries */
    struct us_map relisted; /* the same, for names that are listed more than once */
    size_t listed_count;
    struct us_provenance origin; /* from the first mapping on */
    bool knows_origin, knows_kernel;
};

void us_binaries_free(struct us_binaries *binaries);

/* Who made a mapping, and when. */
struct us_mapper {
    const struct us_arch *kernel; /* may be null */
    const struct us_task *process;
    uint64_t time;
    int pin; /* the record's `mapped_file` */
};

/* These fill a zeroed mapping, which then holds its object. False when memory runs out. */
bool us_describe_user_mapping(struct us_binaries *binaries, const struct us_mapper *mapper,
                              const struct us_mmap_fields *mmap, struct us_mapping *mapping);
bool us_describe_kernel_mapping(struct us_binaries *binaries, const struct us_mmap_fields *mmap,
                                struct us_mapping *mapping);

#define US_KERNEL_NAME "[kernel.kallsyms]"

/* What opening a mapping's binary shows. Thread-safe. */
struct us_resolution {
    enum us_region_kind kind;
    struct us_module *module;
    uint64_t bias;
    bool has_names;
};

struct us_resolution us_resolve_mapping(const struct us_binaries *binaries,
                                        const struct us_mapping *mapping,
                                        const struct us_arch *kernel);

#endif
