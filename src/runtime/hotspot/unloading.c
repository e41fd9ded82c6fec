#include "runtime/hotspot/unloading.h"

/* The counters that jstat shows: a header, then entries that each open with their size. */
enum {
    HEADER_IS_READY = 7,
    HEADER_FIRST_ENTRY = 24,
    HEADER_ENTRY_COUNT = 28,
    ENTRY_NAME = 4,
    ENTRY_VALUE = 16,
    MOST_ENTRIES = 1024,
};

/* Zero when there is none. */
static uint64_t find_counter(struct us_remote *remote, uint64_t header, const char *wanted)
{
    uint64_t entry = header + (uint32_t)us_remote_int(remote, header + HEADER_FIRST_ENTRY);
    int32_t count = us_remote_int(remote, header + HEADER_ENTRY_COUNT);
    for (int32_t i = 0; i < count && i < MOST_ENTRIES; i++) {
        char name[64];
        if (us_remote_string(remote, entry + (uint32_t)us_remote_int(remote, entry + ENTRY_NAME),
                             name, sizeof name) &&
            !strcmp(name, wanted))
            return entry + (uint32_t)us_remote_int(remote, entry + ENTRY_VALUE);
        entry += (uint32_t)us_remote_int(remote, entry);
    }
    return 0;
}

static bool has_counter(struct us_jvm *jvm, struct us_remote *remote)
{
    struct us_jvm_unloading *unloading = &jvm->unloading;
    if (unloading->was_sought || !jvm->facts[US_JVM_COUNTERS])
        return unloading->counter;
    uint64_t header = us_jvm_field(jvm, remote, 0, US_JVM_COUNTERS);
    if (header && us_remote_number(remote, header + HEADER_IS_READY, 1)) {
        unloading->counter = find_counter(remote, header, "java.cls.unloadedClasses");
        unloading->was_sought = true;
    }
    return unloading->counter;
}

void us_jvm_follow_unloading(struct us_jvm *jvm, struct us_remote *remote)
{
    struct us_jvm_unloading *unloading = &jvm->unloading;
    if (unloading->followed_at == remote->since || !has_counter(jvm, remote))
        return;
    unloading->followed_at = remote->since;
    remote->failed = false;
    uint64_t count = us_remote_word(remote, unloading->counter);
    if (count > unloading->count) {
        unloading->count = count;
        unloading->noticed_at = remote->now;
    }
    unloading->tells_all = jvm->facts[US_JVM_CAN_REDEFINE] &&
                           !us_jvm_field(jvm, remote, 0, US_JVM_CAN_REDEFINE) && !remote->failed;
}

bool us_jvm_unloaded_since_sample(struct us_jvm *jvm, struct us_remote *remote)
{
    const struct us_jvm_unloading *unloading = &jvm->unloading;
    return unloading->noticed_at > remote->sample_time ||
           (unloading->counter &&
            us_remote_word_now(remote, unloading->counter) > unloading->count);
}
