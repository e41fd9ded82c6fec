/* Finds a source file that debug information names, and reads it a line at a time. */
#ifndef US_OUTPUT_TEXT_REPORT_SOURCE_FILE_H
#define US_OUTPUT_TEXT_REPORT_SOURCE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { US_SOURCE_LINE_SIZE = 1024 };

struct us_source_file {
    FILE *stream;
    uint64_t line;                  /* the number of the one in `text` */
    char text[US_SOURCE_LINE_SIZE]; /* with spaces for tabs; the rest of a longer line is dropped */
};

/* Looks under `folder` for ever shorter ends of `path`, then under `symfs`, then at `path` itself.
 * Either folder may be null. Only a regular file will do. */
bool us_source_file_open(struct us_source_file *file, const char *path, const char *folder,
                         const char *symfs);
/* Reads on to a later line. False when the file has no such line, or was not found. */
bool us_source_file_seek(struct us_source_file *file, uint64_t line);
void us_source_file_close(struct us_source_file *file);

#endif
