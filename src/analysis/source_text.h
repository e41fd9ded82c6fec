/* The text of a source file that debug information names, if it is still what was compiled. */
#ifndef US_ANALYSIS_SOURCE_TEXT_H
#define US_ANALYSIS_SOURCE_TEXT_H

#include "profile/tally.h"
#include "sys/file.h"

/* Further places for source files. Either may be null. */
struct us_source_places {
    const char *folder; /* is searched for ever shorter ends of a path */
    const char *symfs;
};

enum us_source_state {
    US_SOURCE_MISSING,
    US_SOURCE_NEWER,   /* than the binary, which has no checksum of it */
    US_SOURCE_CHANGED, /* by its checksum, or it lacks what the binary says it has */
    US_SOURCE_FOUND,
};

struct us_source_text {
    enum us_source_state state;
    struct us_file file;
    US_VEC(size_t) starts; /* of the lines; none unless it was found */
};

/* Of the file of `line`, which is one of the location's. The text must reach `last_line`. False
 * when memory runs out; close it in either case. */
bool us_source_text_open(struct us_source_text *text, const struct us_tally *tally,
                         const struct us_location *location, const struct us_line *line,
                         uint32_t last_line, struct us_source_places places);
void us_source_text_close(struct us_source_text *text);

enum { US_SOURCE_LINE_SIZE = 1024 };

/* With spaces for tabs, and cut to fit. Null when there is no such line. */
const char *us_source_text_line(const struct us_source_text *text, uint64_t number,
                                char buffer[US_SOURCE_LINE_SIZE]);
/* Why there is no text, and what to do. */
const char *us_source_trouble(enum us_source_state state);

#endif
