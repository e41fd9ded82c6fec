/* The last seconds of a live session, held twice: added up for a view, and as a recording that can
 * be saved. Memory follows the window, not the time since the start. */
#ifndef US_SESSION_WATCH_H
#define US_SESSION_WATCH_H

#include "profile/tally.h"
#include "session/live.h"

struct us_watch;

/* The session, which has yet to start, must outlive the watch, and so must `live`. */
struct us_watch *us_watch_create(struct us_live_session *session,
                                 const struct us_live_options *live, uint64_t window,
                                 struct us_error *error);
void us_watch_destroy(struct us_watch *watch);

/* Takes the session's steps up to an idle one. */
enum us_next us_watch_advance(struct us_watch *watch, struct us_error *error);

/* What the window holds. */
struct us_window {
    const struct us_tally *tally; /* finished, and unchanged until the next refresh */
    uint64_t nanoseconds;
};

/* Moves the window up to the latest step, unless the watch is paused. */
bool us_watch_refresh(struct us_watch *watch, struct us_window *window, struct us_error *error);
/* A paused watch keeps its window, and drops what is sampled. Refresh just before pausing. */
bool us_watch_pause(struct us_watch *watch, bool paused, struct us_error *error);
/* The next refresh drops all that was sampled until now. */
void us_watch_clear(struct us_watch *watch);
/* Writes the window of the last refresh, which no step may have followed unless the watch is
 * paused. Its binaries go into the build-id cache; `copied` is what that took in bytes. */
bool us_watch_save(struct us_watch *watch, const char *path, uint64_t *copied,
                   struct us_error *error);

#endif
