#ifndef US_BASE_BUILD_ID_H
#define US_BASE_BUILD_ID_H

#include <stdbool.h>
#include <stdint.h>

enum { US_BUILD_ID_MAX = 20, US_BUILD_ID_TEXT = 2 * US_BUILD_ID_MAX + 1 };

/* As perf.data holds it: cut to 20 bytes. Bytes past `size` are zero; size 0 means none. */
struct us_build_id {
    uint8_t size;
    uint8_t bytes[US_BUILD_ID_MAX];
};

/* Ignores the sizes, since old recorders pad short ids with zeros and store no length. */
bool us_build_id_equal(const struct us_build_id *left, const struct us_build_id *right);
/* Lower-case hex; returns `text`. */
char *us_build_id_text(const struct us_build_id *id, char text[US_BUILD_ID_TEXT]);

#endif
