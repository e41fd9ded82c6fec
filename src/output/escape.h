/* Names from a recording stay text. Each of these turns bytes that are not UTF-8 into U+FFFD. */
#ifndef US_OUTPUT_ESCAPE_H
#define US_OUTPUT_ESCAPE_H

#include "sys/sink.h"

/* A quoted JSON string, or null. It is also safe on a terminal. */
void us_put_json(struct us_sink *sink, const char *text);
/* The same, with `<` escaped too, for use inside an HTML script element. */
void us_put_script_json(struct us_sink *sink, const char *text);
/* For terminals and line-based formats: control characters become \xNN or \uNNNN. */
void us_put_text(struct us_sink *sink, const char *text);
/* As us_put_text(), and `;` becomes `:`. */
void us_put_folded_text(struct us_sink *sink, const char *text);
/* As us_put_text(), with entities for XML and HTML content and attributes. */
void us_put_xml(struct us_sink *sink, const char *text);
/* Changes nothing else, for binary formats whose strings must be UTF-8. */
void us_put_utf8(struct us_sink *sink, const char *text);

#endif
