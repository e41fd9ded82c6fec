/* Turns a path into the files or the stream that hold a recording's bytes. */
#ifndef US_PERFDATA_READ_INPUT_H
#define US_PERFDATA_READ_INPUT_H

#include "perfdata/read/magic.h"
#include "perfdata/read/options.h"
#include "perfdata/read/window.h"

struct us_input {
    struct us_magic magic;
    /* Either files, of which the first has the header and any others are those of `perf record
     * --threads`, or a window over a stream in the pipe format, at its start. */
    US_VEC(struct us_seekable) files;
    struct us_window stream;
    bool compression_cut; /* the file was compressed whole, and that ends too early */
    int stream_fd;
    struct us_arena names;
};

/* Close `input` even when this fails. `name` must outlive it. */
bool us_input_open(struct us_input *input, const struct us_reader_options *options,
                   const char *name, struct us_error *error);
/* For a header that says it belongs to a directory: adds the files beside `path`. */
bool us_input_add_siblings(struct us_input *input, const char *path, struct us_error *error);
void us_input_close(struct us_input *input);

#endif
