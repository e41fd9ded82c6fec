/* The client library is loaded only when a server is named: it brings in curl and a TLS library,
 * which would slow the start of every run. */
#include "object/find/debuginfod.h"

#include <stdio.h>
#include <unistd.h>

#ifdef UNSPOOL_STATIC

static bool load(struct us_finder *finder)
{
    us_warn(&finder->diagnostics.warnings,
            "DEBUGINFOD_URLS is set, but a static build has no client");
    return false;
}

static bool ask(struct us_finder *finder, struct us_bytes id, const char *what, char path[PATH_MAX])
{
    (void)finder, (void)id, (void)what, (void)path;
    return false;
}

#else

#include "sys/dynload.h"

static bool load(struct us_finder *finder)
{
    finder->debuginfod = us_dynload_open("libdebuginfod.so.1");
    if (!finder->debuginfod)
        us_warn(&finder->diagnostics.warnings, "DEBUGINFOD_URLS is set, but: %s", dlerror());
    return finder->debuginfod;
}

static bool ask(struct us_finder *finder, struct us_bytes id, const char *what, char path[PATH_MAX])
{
    void *(*begin)(void);
    int (*find)(void *client, const unsigned char *id, int size, char **path);
    void (*end)(void *client);
    char name[64];
    snprintf(name, sizeof name, "debuginfod_find_%s", what);
    if (!us_dynload_function(finder->debuginfod, "debuginfod_begin", &begin) ||
        !us_dynload_function(finder->debuginfod, name, &find) ||
        !us_dynload_function(finder->debuginfod, "debuginfod_end", &end))
        return false;
    void *client = begin();
    if (!client)
        return us_no_memory(&finder->diagnostics);
    char *cached = NULL;
    int fd = find(client, id.data, (int)id.size, &cached);
    end(client);
    if (fd < 0)
        return false;
    close(fd);
    bool found = us_path(path, "%s", cached);
    free(cached);
    return found;
}

#endif

bool us_debuginfod_fetch(struct us_finder *finder, struct us_bytes id, const char *what,
                         char path[PATH_MAX])
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    /* A recorder cannot wait for a download. */
    if (!servers || !*servers || !id.size || finder->options.sealed || finder->options.live)
        return false;
    pthread_mutex_lock(&finder->server_lock);
    if (!finder->debuginfod && !finder->debuginfod_missing)
        finder->debuginfod_missing = !load(finder);
    bool found = finder->debuginfod && ask(finder, id, what, path);
    pthread_mutex_unlock(&finder->server_lock);
    return found;
}
