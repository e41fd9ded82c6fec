#ifndef US_OBJECT_FIND_DEBUGINFOD_H
#define US_OBJECT_FIND_DEBUGINFOD_H

#include "object/find/finder.h"

/* `what` is "executable" or "debuginfo". False unless DEBUGINFOD_URLS is set. */
bool us_debuginfod_fetch(struct us_finder *finder, struct us_bytes id, const char *what,
                         char path[PATH_MAX]);

#endif
