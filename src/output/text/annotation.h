/* An annotated function as text. */
#ifndef US_OUTPUT_TEXT_ANNOTATION_H
#define US_OUTPUT_TEXT_ANNOTATION_H

#include "analysis/annotate/annotation.h"
#include "output/text/terminal.h"

/* Of the function that `name` means. */
bool us_write_annotation(const struct us_tally *tally, const char *name,
                         const struct us_annotation_options *options,
                         const struct us_terminal *terminal, struct us_error *error);

/* Its parts, for a view that scrolls. Each is one line. */
void us_put_annotation_titles(const struct us_terminal *terminal);
void us_put_annotation_row(const struct us_terminal *terminal,
                           const struct us_annotation *annotation, size_t row);
/* A row without its costs, its address and its newline. */
void us_put_annotation_code(const struct us_terminal *terminal,
                            const struct us_annotation *annotation, size_t row);

#endif
