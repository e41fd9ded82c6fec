/* Threads and address spaces as time passes. One thread feeds it records. */
#ifndef US_PROCESS_MACHINE_H
#define US_PROCESS_MACHINE_H

#include "process/maps.h"
#include "source/records.h"

struct us_machine;

/* A thread at one moment. Once held, any thread may use it while the machine moves on. */
struct us_task_view {
    struct us_machine *machine;
    const struct us_arch *kernel_arch; /* null when unknown */
    const char *comm;                  /* null when unknown */
    struct us_maps *user, *kernel;
    struct us_mapping *program; /* the first file that the process mapped; may be null */
    uint64_t highest_address;
    uint64_t space_version; /* in one process, views of one version have the same mappings */
    uint32_t collections;   /* how often the machine had freed binaries by then */
    uint32_t life;      /* differs between threads, between uses of one tid, and across an exec */
    uint8_t name_table; /* the one that has `comm` */
};

/* Null when memory runs out. */
struct us_machine *us_machine_create(const struct us_recording *recording, struct us_store *store);
void us_machine_destroy(struct us_machine *machine);
/* Keeps memory flat while processes come and go. A mapping or a thread's name then lasts only while
 * a view that has it is held, so nothing may keep frames for longer. */
void us_machine_forget_the_dead(struct us_machine *machine);

enum us_applied { US_APPLIED, US_APPLIED_MALFORMED, US_APPLIED_NO_MEMORY };

/* Records that say nothing about threads or mappings are ignored. */
enum us_applied us_machine_apply(struct us_machine *machine, const struct us_record *record);
/* The record that was just applied, with what a live machine has found out about it. The result
 * holds until the next one is applied. */
const struct us_record *us_machine_annotated(const struct us_machine *machine,
                                             const struct us_record *record);

/* The view of a sample's thread; false when memory runs out. */
bool us_machine_view(struct us_machine *machine, const struct us_record *sample,
                     struct us_task_view *view);
void us_view_hold(const struct us_task_view *view);
void us_view_release(const struct us_task_view *view);

/* As the recording names it; failing that, from the register mask or the mapped binaries. */
const struct us_arch *us_machine_arch(const struct us_machine *machine);

/* Thread-safe. These open the binary when it is first needed; null stays null. */
const struct us_region *us_view_region(const struct us_task_view *view, struct us_mapping *mapping);
/* A us_space.find whose context is a view. */
const struct us_region *us_view_find_user(void *view, uint64_t address);
const struct us_region *us_view_find_kernel(const struct us_task_view *view, uint64_t address);
/* A us_space.describe for the regions that views give. */
bool us_describe_generated(const struct us_frame *frame, uint64_t time,
                           struct us_generated_code *code);
/* Stands for all the code of a guest's kernel. */
const struct us_region *us_view_guest_kernel(const struct us_task_view *view);

#endif
