#include "record/bpf/libbpf.h"

#include "sys/dynload.h"

#if defined(UNSPOOL_BPF) && defined(UNSPOOL_STATIC)

bool us_libbpf_load(struct us_libbpf *libbpf)
{
#define LINK(name) libbpf->name = name;
    US_LIBBPF_FUNCTIONS(LINK)
    return true;
}

#elif defined(UNSPOOL_BPF)

bool us_libbpf_load(struct us_libbpf *libbpf)
{
    void *library = us_dynload_open("libbpf.so.1");
    bool loaded = library;
#define LOOK_UP(name) loaded = loaded && us_dynload_function(library, #name, &libbpf->name);
    US_LIBBPF_FUNCTIONS(LOOK_UP)
    return loaded;
}

#endif
