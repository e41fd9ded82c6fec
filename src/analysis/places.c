#include "analysis/places.h"

#include "base/strings.h"
#include "sys/file.h"

#include <string.h>

bool us_places_have_binary(const struct us_places *places, const char *path)
{
    return !places->binaries || (path && (us_is_listed(places->binaries, path, strlen(path)) ||
                                          us_is_listed(places->binaries, us_base_name(path),
                                                       strlen(us_base_name(path)))));
}

bool us_places_have_function(const struct us_places *places, const char *name)
{
    return !places->functions || (name && us_is_listed(places->functions, name, strlen(name)));
}
