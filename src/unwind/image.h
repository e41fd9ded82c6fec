/* Makes a module from ELF bytes that are already in memory. */
#ifndef US_UNWIND_IMAGE_H
#define US_UNWIND_IMAGE_H

#include "base/error.h"
#include "base/vec.h"
#include "unwind/module.h"

enum { US_MAX_IMAGE_SEGMENTS = 1024 };

/* Must not move once it is filled. It borrows the bytes. */
struct us_image {
    struct us_module module;
    US_VEC(struct us_segment) segments;
    struct us_bytes debug_frame;
};

/* Each fills a zeroed image, which must be released even on failure. */
bool us_image_from_file(struct us_image *image, const struct us_arch *arch, struct us_bytes file,
                        struct us_error *error);
/* From the program headers of a module that this process has loaded `bias` bytes up. */
bool us_image_from_loaded(struct us_image *image, const struct us_arch *arch,
                          struct us_bytes headers, uintptr_t bias, struct us_error *error);
void us_image_release(struct us_image *image);

#endif
