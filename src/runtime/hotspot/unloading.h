/* A method's memory is used again only after its class was unloaded, or an agent redefined it. The
 * JVM counts the first, unless run with -XX:-UsePerfData, and tells whether the second can happen.
 */
#ifndef US_RUNTIME_HOTSPOT_UNLOADING_H
#define US_RUNTIME_HOTSPOT_UNLOADING_H

#include "runtime/hotspot/layout.h"

/* Brings `jvm->unloading` up to the sample at hand. */
void us_jvm_follow_unloading(struct us_jvm *jvm, struct us_remote *remote);
/* Whether the count shows that a class may have gone between that sample and this instant. */
bool us_jvm_unloaded_since_sample(struct us_jvm *jvm, struct us_remote *remote);

/* As us_remote_is_in_use(), but only while the count shows that no class has gone. */
static inline bool us_jvm_is_in_use(const struct us_jvm *jvm, const struct us_remote *remote,
                                    uint64_t checked_at, uint64_t *seen_at)
{
    bool has_lasted = jvm->unloading.counter && checked_at >= jvm->unloading.noticed_at;
    return (has_lasted || us_remote_is_fresh(remote, checked_at)) &&
           us_remote_is_in_use(remote, checked_at, seen_at);
}

#endif
