#include "unwind/public.h"

#include "base/verdict.h"

#include <stdio.h>
#include <string.h>

_Static_assert((int)UNSPOOL_ERROR_USAGE == US_ERROR_USAGE, "the statuses are cast");
_Static_assert((int)UNSPOOL_VIA_RUNTIME == US_VIA_COUNT - 1, "the sources are cast");
_Static_assert((int)UNSPOOL_END_OVERLOAD == US_END_COUNT - 1, "the ends are cast");

const char *unspool_via_name(enum unspool_via via)
{
    return (unsigned)via < US_VIA_COUNT ? us_via_name((enum us_via)via) : "unknown";
}

const char *unspool_end_name(enum unspool_end end)
{
    return (unsigned)end < US_END_COUNT ? us_end_name((enum us_end)end) : "unknown";
}

enum unspool_status us_publish_error(const struct us_error *from, struct unspool_error *to)
{
    if (to) {
        to->status = (enum unspool_status)from->status;
        to->system_error = from->system_error;
        (void)snprintf(to->message, sizeof to->message, "%s", from->message);
    }
    return (enum unspool_status)from->status;
}

bool us_read_options(void *ours, size_t size, const void *theirs, struct us_error *error)
{
    enum { LARGEST = 4096 };
    memset(ours, 0, size);
    if (!theirs)
        return true;
    size_t given;
    memcpy(&given, theirs, sizeof given);
    if (given < sizeof given || given > LARGEST)
        return us_fail(error, US_ERROR_USAGE, "set the struct's `size` to its sizeof, not %zu",
                       given);
    for (size_t i = size; i < given; i++)
        if (((const unsigned char *)theirs)[i])
            return us_fail(error, US_ERROR_USAGE, "a field at byte %zu needs a newer unspool", i);
    memcpy(ours, theirs, given < size ? given : size);
    return true;
}
