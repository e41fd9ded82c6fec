/* Where profiles are sent, and how. Strings are borrowed; zero is the default but for the URL. */
#ifndef US_PUSH_OPTIONS_H
#define US_PUSH_OPTIONS_H

#include "base/error.h"

#include <stdint.h>

enum us_protocol {
    US_PROTOCOL_OTLP,
    US_PROTOCOL_OTLP_1_9,
    US_PROTOCOL_PYROSCOPE,
    US_PROTOCOL_COUNT
};

/* As on the command line. The files of a spool end in these too. */
static inline const char *us_protocol_name(enum us_protocol protocol)
{
    static const char *const names[] = {"otlp", "otlp-1.9", "pyroscope"};
    return names[protocol];
}

struct us_push_options {
    const char *url;
    enum us_protocol protocol;
    const char *header_file; /* lines of "Name: value"; read again for each request */
    const char *header_list; /* "name=value,name=value", with percent escapes */
    const char *ca_file;
    const char *spool; /* a folder; it must be given */
    uint64_t spool_bytes;
    uint64_t request_bytes; /* before compression */
    struct us_warnings warnings;
};

#endif
