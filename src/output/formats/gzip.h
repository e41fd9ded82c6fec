#ifndef US_OUTPUT_FORMATS_GZIP_H
#define US_OUTPUT_FORMATS_GZIP_H

#include "sys/sink.h"

/* Writes what a sink in memory holds, compressed. False when memory runs out, or ran out there. */
bool us_put_gzip(struct us_sink *sink, const struct us_sink *content);

#endif
