/* The header of a recording that is not in the pipe format, and the sections that it points to. */
#ifndef US_PERFDATA_READ_HEADER_H
#define US_PERFDATA_READ_HEADER_H

#include "perfdata/read/metadata.h"
#include "perfdata/seekable.h"

enum us_header_state {
    US_FILE_WHOLE,
    US_FILE_CUT_IN_FEATURES,
    US_FILE_CUT,
    US_FILE_UNFINISHED, /* its recorder was killed, or is still running */
};

struct us_header {
    uint64_t data_start, data_end; /* within the file */
    enum us_header_state state;
    bool of_directory; /* the samples are in other files */
};

bool us_read_header(const struct us_seekable *file, uint64_t header_size,
                    struct us_metadata *metadata, struct us_header *header, struct us_error *error);

#endif
