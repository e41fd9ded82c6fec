#include "record/pins.h"

#include "object/find/finder.h"
#include "record/system.h"
#include "source/format.h"
#include "source/records.h"

#include <fcntl.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_MILLISECONDS = 250, NEW_SECONDS = 10 };

/* O_PATH asks nothing of the file system but the name. Whoever uses the file checks that it is the
 * one that was mapped. */
static int pin_file(const struct us_mmap_fields *mmap)
{
    const int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
    char path[PATH_MAX];
    int descriptor =
        us_path(path, "/proc/%" PRIu32 "/root%s", mmap->pid, mmap->path) ? open(path, flags) : -1;
    return descriptor >= 0 ? descriptor : open(mmap->path, flags);
}

bool us_pins_add(struct us_pins *pins, const struct us_record *record)
{
    struct us_mmap_fields mmap;
    if (record->type != PERF_RECORD_MMAP2 || !us_parse_mmap(record, &mmap) || !mmap.executable ||
        mmap.path[0] != '/' || mmap.path[1] == '/' || us_is_packaged(mmap.path) ||
        mmap.path[us_undeleted_length(mmap.path)])
        return false;
    int descriptor = pin_file(&mmap);
    if (descriptor < 0)
        return true;
    struct stat status;
    bool is_new = fstat(descriptor, &status) == 0 && status.st_ctime > time(NULL) - NEW_SECONDS;
    pthread_mutex_lock(&pins->lock);
    bool kept = descriptor && pins->count < US_MOST_PINS;
    if (kept)
        pins->all[pins->count++] = (struct us_pin){record->time, us_now(), descriptor};
    pthread_mutex_unlock(&pins->lock);
    if (!kept)
        close(descriptor);
    return is_new;
}

/* Removes a pin that is of `time`, or was made before `made`. Zero when there is none. */
static int take(struct us_pins *pins, uint64_t time, uint64_t made)
{
    int descriptor = 0;
    pthread_mutex_lock(&pins->lock);
    for (size_t i = 0; !descriptor && i < pins->count; i++)
        if (pins->all[i].time == time || pins->all[i].made < made) {
            descriptor = pins->all[i].descriptor;
            pins->all[i] = pins->all[--pins->count];
        }
    pthread_mutex_unlock(&pins->lock);
    return descriptor;
}

static void close_older(struct us_pins *pins, uint64_t made)
{
    for (int descriptor; (descriptor = take(pins, 0, made));)
        close(descriptor);
}

void us_pins_expire(struct us_pins *pins)
{
    close_older(pins, us_now() - LONGEST_MILLISECONDS * US_MILLISECOND);
}

void us_pins_lend(struct us_pins *pins, struct us_record *record)
{
    if (pins->lent)
        close(pins->lent);
    record->mapped_file = pins->lent =
        record->type == PERF_RECORD_MMAP2 ? take(pins, record->time, 0) : 0;
}

void us_pins_close(struct us_pins *pins)
{
    us_pins_lend(pins, &(struct us_record){0});
    close_older(pins, UINT64_MAX);
}
