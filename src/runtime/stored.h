/* A runtime's frames and names as a recording holds them; docs/file-format.md has the layout. */
#ifndef US_RUNTIME_STORED_H
#define US_RUNTIME_STORED_H

#include "base/cursor.h"
#include "base/encoder.h"
#include "runtime/language.h"

/* The part of a sample's trailer. It borrows from the record. */
struct us_stored_frames {
    enum us_language language;
    enum us_gap gap;
    uint32_t count;
    struct us_bytes entries, own;
    bool big_endian;
};

struct us_stored_frame {
    uint64_t function; /* its id */
    uint32_t line, host;
};

/* False, and no frames, unless `bytes` make sense for a sample with so many user frames. */
bool us_parse_stored_frames(struct us_bytes bytes, bool big_endian, size_t user_frames,
                            struct us_stored_frames *frames);
struct us_stored_frame us_stored_frame(const struct us_stored_frames *frames, size_t index);

/* Whether a physical frame is the runtime's machinery. */
static inline bool us_stored_is_own(const struct us_stored_frames *frames, size_t user_frame)
{
    return user_frame / 8 < frames->own.size &&
           frames->own.data[user_frame / 8] >> user_frame % 8 & 1;
}

void us_encode_stored_frames(struct us_encoder *encoder, enum us_language language, enum us_gap gap,
                             const struct us_runtime_frame *frames, size_t count,
                             const bool *is_own, size_t user_frames);

/* A function's record passes for a change to the kernel's code (PERF_RECORD_TEXT_POKE) that puts no
 * new bytes there, which perf and samply pass over. */
enum { US_RECORD_FUNCTION = 20 };

/* The strings borrow from the record. */
bool us_parse_function_record(struct us_bytes record, bool big_endian,
                              struct us_runtime_function *function);
/* Its body. */
void us_encode_stored_function(struct us_encoder *encoder,
                               const struct us_runtime_function *function);

#endif
