/* Presents an ELF file to the unwinder. */
#ifndef US_UNWIND_IMAGE_H
#define US_UNWIND_IMAGE_H

#include "elf/elf.h"
#include "unwind/module.h"

/* Must not move once it is filled. It borrows the bytes. */
struct us_image {
    struct us_module module;
    US_VEC(struct us_segment) segments;
    struct us_bytes debug_frame;
};

/* Each fills a zeroed image, which must be released even on failure. The first fails only when
 * memory runs out, and leaves the module's hooks to the caller. */
bool us_image_from_elf(struct us_image *image, const struct us_arch *arch,
                       const struct us_elf *elf);
bool us_image_from_file(struct us_image *image, const struct us_arch *arch, struct us_bytes file,
                        struct us_error *error);
/* From the program headers of a module that this process has loaded `bias` bytes up. */
bool us_image_from_loaded(struct us_image *image, const struct us_arch *arch,
                          struct us_bytes headers, uintptr_t bias, struct us_error *error);
void us_image_release(struct us_image *image);

#endif
