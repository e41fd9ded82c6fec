#include "object/jit/trust.h"

#include "object/find/live.h"
#include "sys/clock.h"

#include <unistd.h>

#define SECOND INT64_C(1000000000)

/* Whether the process that has the pid now is the author. */
static bool still_runs(const struct us_jit_author *author, struct us_live_process *process)
{
    return us_live_process(author->pid, process) && process->born <= author->seen;
}

struct us_jit_author us_jit_author_of(const struct us_object_key *key, bool live)
{
    struct us_jit_author author = {.pid = key->pid,
                                   .owner = key->process.recorded_by,
                                   .born = key->process.born,
                                   .seen = live ? us_clock(CLOCK_REALTIME) : key->process.recorded,
                                   .has_ended =
                                       !live && key->process.born && key->process.recorded};
    struct us_live_process process;
    if (live && still_runs(&author, &process)) {
        author.owner = process.owner;
        author.born = process.born > author.born ? process.born : author.born;
    }
    return author;
}

/* Root writes maps on behalf of others, as agents that attach to a JVM do. */
static bool is_owner(struct us_jit_author *author, uint32_t owner)
{
    struct us_live_process process;
    if (owner != author->owner && still_runs(author, &process) && process.owner == owner)
        author->owner = owner; /* it has changed its user */
    return !owner || owner == author->owner || owner == geteuid();
}

const char *us_jit_objection(struct us_jit_author *author, const struct us_file_facts *file)
{
    /* Files take their time from a coarse clock, and some file systems keep only seconds. */
    int64_t slack = file->modified % SECOND ? SECOND / 50 : 2 * SECOND;
    if (file->links > 1)
        return "is a hard link";
    if (!is_owner(author, file->owner))
        return "belongs to another user";
    if (file->modified + slack < author->born)
        return "is older than its process";
    /* A process that outlives the recording may go on writing, or be asked for its map only then.
     */
    struct us_live_process process;
    if (author->seen && file->modified > author->seen &&
        (us_live_process(author->pid, &process) ? process.born > author->seen : author->has_ended))
        return "was changed after the recording";
    return NULL;
}
