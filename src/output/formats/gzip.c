#include "output/formats/gzip.h"

#include <libdeflate.h>
#include <stdlib.h>

enum { LEVEL = 1 };

bool us_put_gzip(struct us_sink *sink, const struct us_sink *content)
{
    struct libdeflate_compressor *compressor =
        content->system_error ? NULL : libdeflate_alloc_compressor(LEVEL);
    if (!compressor)
        return false;
    size_t room = libdeflate_gzip_compress_bound(compressor, content->used);
    char *packed = malloc(room);
    size_t used =
        packed ? libdeflate_gzip_compress(compressor, content->buffer, content->used, packed, room)
               : 0;
    if (used)
        us_put_bytes(sink, packed, used);
    free(packed);
    libdeflate_free_compressor(compressor);
    return used != 0;
}
