#ifndef US_PERFDATA_READ_OPTIONS_H
#define US_PERFDATA_READ_OPTIONS_H

#include "base/error.h"

struct us_reader_options {
    const char *path; /* "-" is standard input */
    const char *name; /* for messages; null means the path */
    /* Map the file instead of copying it. Faster, but a file that shrinks then raises SIGBUS, so
     * this is for programs that handle it by mapping zeros over the page. */
    bool map_file;
    struct us_warnings warnings;
};

#endif
