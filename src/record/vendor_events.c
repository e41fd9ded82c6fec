#include "record/vendor_events.h"

#ifdef UNSPOOL_PFM

#include "sys/dynload.h"

#include <perfmon/pfmlib_perf_event.h>

struct libpfm {
    __typeof__(pfm_initialize) *initialize;
    __typeof__(pfm_get_os_event_encoding) *encode;
    __typeof__(pfm_strerror) *explain;
};

static bool load(struct libpfm *pfm)
{
#ifdef UNSPOOL_STATIC
    *pfm = (struct libpfm){pfm_initialize, pfm_get_os_event_encoding, pfm_strerror};
    return true;
#else
    void *library = us_dynload_open("libpfm.so.4");
    return library && us_dynload_function(library, "pfm_initialize", &pfm->initialize) &&
           us_dynload_function(library, "pfm_get_os_event_encoding", &pfm->encode) &&
           us_dynload_function(library, "pfm_strerror", &pfm->explain);
#endif
}

enum us_vendor_answer us_find_vendor_event(const char *name, struct us_vendor_event *event,
                                           const char **fault)
{
    struct libpfm pfm;
    if (!load(&pfm))
        return US_VENDOR_NO_LIBRARY;
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof request};
    int result = pfm.initialize() == PFM_SUCCESS
                     ? pfm.encode(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request)
                     : PFM_ERR_NOTFOUND;
    *event = (struct us_vendor_event){attr.type, attr.config, attr.config1, attr.config2};
    *fault = pfm.explain(result);
    return result == PFM_SUCCESS                                   ? US_VENDOR_FOUND
           : result == PFM_ERR_NOTFOUND || result == PFM_ERR_INVAL ? US_VENDOR_UNKNOWN
                                                                   : US_VENDOR_MISUSED;
}

#else

enum us_vendor_answer us_find_vendor_event(const char *name, struct us_vendor_event *event,
                                           const char **fault)
{
    (void)name;
    (void)event;
    (void)fault;
    return US_VENDOR_NO_LIBRARY;
}

#endif
