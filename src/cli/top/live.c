#include "cli/top/live.h"

#include "cli/record/stop.h"
#include "cli/top/held_output.h"
#include "cli/top/screen.h"
#include "output/units.h"
#include "record/system.h"
#include "session/watch.h"

#include <stdio.h>
#include <unistd.h>

enum {
    /* Until the window has been filled for one refresh, so that the first samples show at once. */
    EAGER_MILLISECONDS = 200,
    /* Keys that follow each other are answered without a turn for the samples, for a while. */
    KEY_MILLISECONDS = 40,
    TYPING_MILLISECONDS = 250,
    MOST_NOTES = 16,
};

/* Warnings come from any thread. Each shows on the screen, and again once that is gone. */
struct notes {
    pthread_mutex_t lock;
    char texts[MOST_NOTES][1024];
    size_t count, told;
};

struct top {
    const struct cli_live_top *options;
    struct us_browser *browser;
    struct us_live_status status;
    struct us_live_session *session;
    struct us_watch *watch;
    struct us_window window;
    uint64_t refresh_due;
    bool paused, ended, quits;
    struct notes notes;
};

static void take_note(void *context, const char *message)
{
    struct notes *notes = context;
    pthread_mutex_lock(&notes->lock);
    if (notes->count < MOST_NOTES)
        snprintf(notes->texts[notes->count++], sizeof notes->texts[0], "warning: %s", message);
    pthread_mutex_unlock(&notes->lock);
}

static bool keep_going(void *context)
{
    return !((struct top *)context)->quits && !cli_told_to_stop();
}

static void draw(struct top *top)
{
    pthread_mutex_lock(&top->notes.lock);
    if (top->notes.told < top->notes.count)
        us_browser_tell(top->browser, top->notes.texts[top->notes.told++]);
    pthread_mutex_unlock(&top->notes.lock);
    char status[128];
    snprintf(status, sizeof status, "last %.1f s%s",
             (double)top->window.nanoseconds / (double)US_SECOND,
             top->ended    ? ", ended"
             : top->paused ? ", paused"
                           : "");
    cli_screen_draw(top->browser, status);
}

/* A view that is slow to make gets half the time at most. */
static bool refresh(struct top *top, struct us_error *error)
{
    uint64_t start = us_now(), interval = top->options->refresh;
    if (!us_watch_refresh(top->watch, &top->window, error))
        return false;
    if (!us_browser_show(top->browser, top->window.tally))
        return us_fail_memory(error);
    if (top->window.nanoseconds < interval / 2)
        interval = EAGER_MILLISECONDS * US_MILLISECOND;
    uint64_t end = us_now();
    top->refresh_due = end + (end - start > interval ? end - start : interval);
    return true;
}

static void save(struct top *top)
{
    char name[32], message[PATH_MAX + 128], samples[US_NUMBER_SIZE], size[US_NUMBER_SIZE];
    const char *path = top->options->output;
    for (unsigned number = 1; !path; number++) {
        snprintf(name, sizeof name, "top-%u.data", number);
        path = access(name, F_OK) == 0 ? NULL : name;
    }
    struct us_error error;
    uint64_t copied, count = 0;
    if (!us_watch_save(top->watch, path, &copied, &error)) {
        us_browser_tell(top->browser, error.message);
        return;
    }
    for (size_t i = 0; i < top->window.tally->rows.count; i++)
        count += top->window.tally->rows.items[i].samples;
    snprintf(message, sizeof message, "wrote %s samples to %s%s%s%s",
             us_format_count(samples, count), path, copied ? ", and " : "",
             copied ? us_format_count(size, copied) : "",
             copied ? " bytes of binaries to the build-id cache" : "");
    us_browser_tell(top->browser, message);
}

static bool grant(struct top *top, enum us_wish wish, struct us_error *error)
{
    top->quits |= wish == US_WISH_QUIT;
    if (wish == US_WISH_NONE || top->quits || (top->ended && wish != US_WISH_SAVE))
        return true;
    if (wish == US_WISH_CLEAR)
        us_watch_clear(top->watch);
    if (!top->ended && !refresh(top, error))
        return false;
    if (wish == US_WISH_SAVE)
        save(top);
    if (wish != US_WISH_PAUSE)
        return true;
    top->paused = !top->paused;
    return us_watch_pause(top->watch, top->paused, error) && (top->paused || refresh(top, error));
}

static bool answer_keys(struct top *top, struct us_error *error)
{
    uint64_t until = us_now() + TYPING_MILLISECONDS * US_MILLISECOND;
    int key = cli_screen_key(top->ended ? TYPING_MILLISECONDS : 0);
    for (; key != CLI_NO_KEY;
         key = us_now() < until ? cli_screen_key(KEY_MILLISECONDS) : CLI_NO_KEY) {
        enum us_wish wish = key == CLI_HUNG_UP  ? US_WISH_QUIT
                            : key == CLI_REDRAW ? US_WISH_NONE
                                                : us_browser_press(top->browser, key);
        if (!grant(top, wish, error))
            return false;
        if (top->quits)
            break;
        draw(top);
    }
    return true;
}

static bool watch(struct top *top, struct us_error *error)
{
    while (keep_going(top)) {
        enum us_next next = top->ended ? US_NEXT_ITEM : us_watch_advance(top->watch, error);
        if (next == US_NEXT_FAILED)
            return false;
        top->ended |= next == US_NEXT_DONE;
        if (next == US_NEXT_DONE || (!top->ended && !top->paused && us_now() >= top->refresh_due)) {
            if (!refresh(top, error))
                return false;
            draw(top);
        }
        if (!answer_keys(top, error))
            return false;
    }
    return true;
}

static bool run_on_screen(struct top *top, struct us_error *error)
{
    const struct cli_live_top *options = top->options;
    top->watch = us_watch_create(top->session, &options->session.live, options->window, error);
    if (!top->watch || !us_live_session_start(top->session, error) ||
        !cli_screen_open(options->call, error))
        return false;
    bool done = refresh(top, error);
    if (done)
        draw(top);
    done = done && watch(top, error);
    cli_screen_close();
    return done;
}

int cli_run_live_top(struct cli_live_top *options, struct us_browser *browser)
{
    static struct cli_held_output held;
    struct top top = {
        .options = options, .browser = browser, .notes.lock = PTHREAD_MUTEX_INITIALIZER};
    options->session.live.warnings =
        (struct us_warnings){options->quiet ? NULL : take_note, &top.notes};
    options->session.keep_going = keep_going;
    options->session.context = &top;
    cli_catch_stop_signals();
    struct us_error error, ignored;
    if (!cli_begin_holding(&held, &error)) {
        us_browser_destroy(browser);
        return cli_fail(&error);
    }
    top.session = us_live_session_open(&options->session, &top.status, &error);
    bool done = cli_end_holding(&held, top.session ? &error : &ignored) && top.session &&
                run_on_screen(&top, &error);
    /* The browser points into the watch, and that into the session. */
    us_browser_destroy(browser);
    us_watch_destroy(top.watch);
    us_live_session_close(top.session);
    cli_release_output(&held);
    for (size_t i = 0; i < top.notes.count; i++)
        cli_note("%s", top.notes.texts[i]);
    return done ? cli_status_of_command(top.status.wait_status) : cli_fail(&error);
}
