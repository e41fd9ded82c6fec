/* What an object's ELF file knows beyond the names of an address. All of it is thread-safe. */
#ifndef US_OBJECT_DETAILS_H
#define US_OBJECT_DETAILS_H

#include "object/object.h"
#include "object/symbols/symtab.h"

/* Null unless the object is a user-space file that was found. */
const struct us_symtab *us_object_symbols(struct us_object *object);

/* The function at an address, by its symbol or else by its unwind table, which gives no name. */
bool us_object_function(struct us_object *object, struct us_code_address at,
                        struct us_function *function);
/* The same by the unwind tables alone, for an address that is known to have no symbol. */
bool us_object_unnamed_function(struct us_object *object, uint64_t address,
                                struct us_function *function);

/* Where one of the functions at an address is defined. */
bool us_object_origin(struct us_object *object, struct us_code_address at,
                      struct us_origin_query query, struct us_origin *origin);

/* What tells whether a source file is still the one that was compiled. */
struct us_source_stamp {
    struct us_bytes md5; /* empty when the compiler gave none */
    int64_t built;       /* nanoseconds since the epoch, or later; zero when unknown */
};

/* Of a `path` that the lines at this address name. */
struct us_source_stamp us_object_source_stamp(struct us_object *object, struct us_code_address at,
                                              const char *path);

/* The bytes from an address to the end of their segment, and their CPU. False when no file has
 * them. */
bool us_object_code(struct us_object *object, struct us_code_address at, struct us_bytes *bytes,
                    const struct us_arch **arch);

#endif
