/* Finds the DWARF frame description (FDE) of an address, in .eh_frame or .debug_frame. */
#ifndef US_UNWIND_TABLES_FDE_H
#define US_UNWIND_TABLES_FDE_H

#include "unwind/sources.h"

struct us_frame_table {
    const struct us_module *module;
    struct us_section section;
    bool is_debug_frame;
};

struct us_cie {
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t pointer_encoding, address_size, segment_size;
    bool has_augmentation_data, signal_frame;
    struct us_cursor program;
};

/* The cursors span the table up to the end of their entry, so their offsets give addresses. */
struct us_fde {
    struct us_frame_table table;
    struct us_cie cie;
    uint64_t start, size;
    uint64_t own_size; /* a search for any of its first so many bytes finds it; may be zero */
    struct us_cursor program;
};

enum us_found us_find_in_eh_frame(struct us_module *module, uint64_t address, struct us_fde *fde);
/* Calls the module's debug_frame hook. */
enum us_found us_find_in_debug_frame(struct us_module *module, uint64_t address,
                                     struct us_fde *fde);

/* Takes null. */
void us_fde_index_free(struct us_fde_index *index);

/* Reads a code address as `fde` encodes them. */
uint64_t us_fde_read_address(const struct us_fde *fde, struct us_cursor *cursor);

#endif
