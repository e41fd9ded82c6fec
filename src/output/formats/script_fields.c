#include "output/formats/script.h"

#include <limits.h>

/* In the order of enum us_field. */
#define FIELD_NAMES                                                                                \
    "comm,pid,tid,cpu,misc,time,period,event,trace,addr,weight,ip,sym,symoff,dso,srcline,iregs,"   \
    "uregs,brstack,phys_addr"

static unsigned field_named(const char *name, size_t length)
{
    unsigned field = 1;
    for (const char *known = FIELD_NAMES; *known; field <<= 1) {
        size_t known_length = strcspn(known, ",");
        if (known_length == length && memcmp(known, name, length) == 0)
            return field;
        known += known_length + (known[known_length] == ',');
    }
    return 0;
}

bool us_script_choose_fields(struct us_script_options *options, const char *list,
                             struct us_error *error)
{
    if (*list != '+' && *list != '-') {
        options->added = 0;
        options->removed = UINT_MAX;
    }
    for (const char *at = list;; at++) {
        bool remove = *at == '-';
        at += remove || *at == '+';
        size_t length = strcspn(at, ",");
        unsigned field = field_named(at, length);
        if (!field)
            return us_fail(error, US_ERROR_USAGE, "no field '%.*s'; there are " FIELD_NAMES,
                           (int)length, at);
        options->added = remove ? options->added & ~field : options->added | field;
        options->removed |= field;
        at += length;
        if (!*at)
            return true;
    }
}
