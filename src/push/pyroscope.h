/* Requests for Pyroscope's /ingest: one service's labels in the query, and a pprof in the body. */
#ifndef US_PUSH_PYROSCOPE_H
#define US_PUSH_PYROSCOPE_H

#include "output/formats/labelled.h"
#include "sys/sink.h"

/* The rows must share their service and event. False when memory runs out. */
bool us_put_pyroscope(const struct us_labelled *profile, size_t first, size_t count,
                      struct us_sink *query, struct us_sink *body);

#endif
