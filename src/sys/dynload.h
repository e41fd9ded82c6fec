/* Shared libraries that few runs need. dlerror() tells why one of these failed. */
#ifndef US_SYS_DYNLOAD_H
#define US_SYS_DYNLOAD_H

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

/* Never closed: the dependencies of these libraries do not survive being unloaded. */
static inline void *us_dynload_open(const char *name)
{
    return dlopen(name, RTLD_LAZY | RTLD_LOCAL);
}

/* `function` points to a function pointer. */
static inline bool us_dynload_function(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address;
}

#endif
