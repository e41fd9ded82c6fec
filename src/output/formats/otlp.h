/* OpenTelemetry's profiles: a ProfilesData, which is also the body of a request to export them. */
#ifndef US_OUTPUT_FORMATS_OTLP_H
#define US_OUTPUT_FORMATS_OTLP_H

#include "output/formats/labelled.h"
#include "sys/sink.h"

struct us_otlp_options {
    bool version_1_9; /* whose samples number their fields otherwise than since 1.10 */
    bool with_ids;    /* random ones, by which a store can tell a request that came twice */
};

/* Writes `count` rows from `first` on. False when memory runs out. */
bool us_put_otlp(const struct us_labelled *profile, size_t first, size_t count,
                 struct us_otlp_options options, struct us_sink *sink);

/* All events of a recording. Build the tally with lines. The caller commits the sink. */
bool us_write_otlp(const struct us_tally *tally, struct us_sink *sink, struct us_error *error);
bool us_write_otlp_1_9(const struct us_tally *tally, struct us_sink *sink, struct us_error *error);

#endif
