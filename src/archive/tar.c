#include "archive/tar.h"

#ifdef UNSPOOL_ARCHIVES

#include <string.h>

#ifdef UNSPOOL_STATIC

bool us_tar_load(struct us_tar *tar, struct us_error *error)
{
    (void)error;
#define LINK(name) tar->name = archive_##name;
    US_TAR_FUNCTIONS(LINK)
    return true;
}

#else

#include "sys/dynload.h"

bool us_tar_load(struct us_tar *tar, struct us_error *error)
{
    void *library = us_dynload_open("libarchive.so.13");
    bool loaded = library;
#define LOOK_UP(name) loaded = loaded && us_dynload_function(library, "archive_" #name, &tar->name);
    US_TAR_FUNCTIONS(LOOK_UP)
    return loaded || us_fail(error, US_ERROR_SYSTEM, "archives need libarchive: %s", dlerror());
}

#endif

bool us_tar_fail(const struct us_tar *tar, struct archive *archive, const char *doing,
                 const char *name, struct us_error *error)
{
    const char *cause = tar->error_string(archive);
    return us_fail(error, US_ERROR_FORMAT, "%s %s: %s", doing, name,
                   cause ? cause : "it is damaged");
}

#endif
