/* Binaries: finding them, their unwind tables, and the names of their addresses. */
#ifndef US_OBJECT_OBJECT_H
#define US_OBJECT_OBJECT_H

#include "object/types.h"

struct us_store;
struct us_object;

struct us_store *us_store_create(const struct us_store_options *options, struct us_error *error);
void us_store_destroy(struct us_store *store);

const struct us_store_options *us_store_options(const struct us_store *store);

/* One object for each distinct binary; null when memory runs out. No I/O happens here unless the
 * store is live. Call from one thread only. */
struct us_object *us_store_object(struct us_store *store, const struct us_object_key *key);
/* In a live store, frees objects that nobody holds. True if there were any: what was remembered by
 * the address of an object or a module is then void. Same thread as above. */
bool us_store_collect(struct us_store *store);
/* The first object made after the one with serial number `*serial`, which it advances; or null.
 * Same thread as above. */
struct us_object *us_store_next_object(const struct us_store *store, uint64_t *serial);
/* Looks at the file of an object without a build id, mapped from `file_offset`. Sets
 * `member_offset` with US_FILE_HOLDS_BINARY. Same thread as above. */
enum us_file_role us_object_role(struct us_object *object, uint64_t file_offset,
                                 uint64_t *member_offset);
/* True unless the last call for this object was with the same `mark`. Same thread as above. */
bool us_object_mark(struct us_object *object, uint64_t mark);
/* Tells a JIT object about a jitdump file that its process mapped. Same thread as above. */
bool us_object_add_jitdump(struct us_object *object, const char *path);
/* Tells one that its process can make CPython's trampolines. Same thread as above. */
void us_object_expect_python(struct us_object *object);
/* Names kernel code that a record announced (BPF programs, trampolines) from `time` on; code that
 * reuses an address is told apart by its version. Same thread as above. */
bool us_store_add_kernel_symbol_at(struct us_store *store, uint64_t address, uint64_t size,
                                   const char *name, uint64_t time);
/* Says that the times given to us_object_version() are of CLOCK_MONOTONIC, as a jitdump's are.
 * Otherwise an address gets the last code that was put there. Call before the first lookup. */
void us_store_use_monotonic_clock(struct us_store *store);
/* True once any lookup has failed for want of memory, so that results cannot be trusted. */
bool us_store_out_of_memory(const struct us_store *store);

/* Everything below is thread-safe and loads no more than it needs, on first use. Results live as
 * long as the object. */

/* An object lives as long as its store, but a live store frees those that nobody holds. Whoever
 * holds one, or a mapping of it, may retain it, and must release it before the store dies. Both
 * take null. */
struct us_object *us_object_retain(struct us_object *object);
void us_object_release(struct us_object *object);
size_t us_object_holders(const struct us_object *object);
bool us_object_is_live(const struct us_object *object);

const struct us_object_key *us_object_key(const struct us_object *object);

enum us_object_state us_object_state(struct us_object *object);

/* The recorded GNU build id, else that of the file found. */
struct us_build_id us_object_build_id(struct us_object *object);
/* The id under which it is saved: that one, or else one of our own. */
struct us_build_id us_object_id(struct us_object *object);

/* Of the binary that was found; null when there is none. Sets `at_its_path` unless it is a copy. */
const struct us_file_facts *us_object_file(struct us_object *object, bool *at_its_path);
/* Whether some frame has wanted it in vain. */
void us_object_note_missed(struct us_object *object);
bool us_object_is_missed(const struct us_object *object);
/* What shows that a mapping was of another file holds only on this machine, so archives keep the
 * verdict, under a number that tells the mapping. The second asks a sealed store. */
void us_object_note_replaced(struct us_object *object, uint64_t mapping);
bool us_object_was_replaced(struct us_object *object, uint64_t mapping);

/* Null unless the object is a user-space ELF file that was found, of a known architecture. */
struct us_module *us_object_module(struct us_object *object);

/* Run-time minus link-time addresses for an executable mapping of the file. Zero for kernel and
 * JIT objects, which take run-time addresses below. False when the file was not found or has no
 * code there. */
bool us_object_bias(struct us_object *object, uint64_t start, uint64_t length, uint64_t file_offset,
                    uint64_t *bias);

/* Code at one address can be replaced under a JIT. This numbers what was there at `time`; it is
 * zero for objects other than JITs and the kernel. */
uint32_t us_object_version(struct us_object *object, uint64_t address, uint64_t time);

/* What a JIT object knows of how to unwind its code; false when that is nothing. */
bool us_object_describe(struct us_object *object, struct us_generated_site site,
                        struct us_generated_code *code);

bool us_object_symbol(struct us_object *object, struct us_code_address at,
                      struct us_symbol *symbol);

/* The inlined calls at an address, innermost first, then the physical function. Returns how many;
 * zero without debug information. With `want_lines` false, files and lines are left out, which
 * spares the line tables. */
size_t us_object_source(struct us_object *object, struct us_code_address at, bool want_lines,
                        struct us_source_line lines[US_MAX_INLINE_DEPTH]);

/* In a live store: notes how far a JIT's map has got. The more often, the better its lines are
 * dated. */
void us_object_watch(struct us_object *object);
/* Saves what was found for the object (binary, debug file, vDSO, kallsyms, JIT files). Having
 * nothing to save is no error. Save JIT objects last: their maps grow until the process ends. */
bool us_object_save(struct us_object *object, struct us_saving *saving, struct us_error *error);

/* Hands over every file that the store has used so far, under a relative path at which a sealed
 * store finds it when given their folder as `symfs`. Stops when `take` returns false. No lookup may
 * be running. */
bool us_store_files(struct us_store *store,
                    bool (*take)(void *context, const char *path, struct us_bytes bytes),
                    void *context);

#endif
