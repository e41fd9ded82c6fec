#include "push/sender.h"

#include "base/map.h"
#include "push/http.h"
#include "record/system.h"
#include "sys/threads.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_DELAY_MILLISECONDS = 500,
    LONGEST_DELAY_MILLISECONDS = 30000,
    LONGEST_RETRY_AFTER_SECONDS = 3600,
    CLOSING_SECONDS = 5,
    SECONDS_BETWEEN_WARNINGS = 60,
};

struct us_sender {
    const struct us_push_options *options;
    struct us_http *http;
    atomic_bool cancelled;
    pthread_t thread;
    bool started;
    /* The thread's own. */
    uint64_t delay;      /* grows while the store fails */
    uint64_t not_before; /* as the store has asked */

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    bool has_news, closing, finished;
    struct us_push_status status;
    uint64_t drop_warning_time;
};

static void wait_until(struct us_sender *sender, uint64_t time)
{
    struct timespec until = {(time_t)(time / US_SECOND), (long)(time % US_SECOND)};
    pthread_cond_timedwait(&sender->changed, &sender->lock, &until);
}

static void count_dropped(struct us_sender *sender, uint64_t samples, const char *why)
{
    uint64_t now = us_now();
    pthread_mutex_lock(&sender->lock);
    uint64_t total = sender->status.dropped += samples;
    bool warns = now >= sender->drop_warning_time;
    if (warns)
        sender->drop_warning_time = now + SECONDS_BETWEEN_WARNINGS * US_SECOND;
    pthread_mutex_unlock(&sender->lock);
    if (warns)
        us_warn(&sender->options->warnings, "%s; %" PRIu64 " samples dropped so far", why, total);
}

/* OTLP names the answers to retry, and forbids it for the rest. Pyroscope's own faults are 5xx. */
static bool may_retry(const struct us_sender *sender, long status)
{
    if (sender->options->protocol == US_PROTOCOL_PYROSCOPE && (status == 408 || status >= 500))
        return true;
    return status == 429 || (status >= 502 && status <= 504);
}

static const char *advice_for(const struct us_sender *sender, long status)
{
    switch (status) {
    case 400:
        return sender->options->protocol == US_PROTOCOL_OTLP
                   ? " (a store that knows only the older OTLP needs --protocol otlp-1.9)"
                   : "";
    case 401:
    case 403:
        return " (see --headers)";
    case 404:
        return " (check the URL, and that the store has profiles turned on)";
    case 413:
        return " (lower --max-request-size)";
    default:
        return "";
    }
}

/* The answer's first field is partial_success, whose first is the number of rejected profiles. */
static bool is_partial(const struct us_sender *sender, const struct us_answer *answer)
{
    struct us_cursor cursor =
        us_cursor_over((struct us_bytes){answer->start, answer->start_size}, false);
    return sender->options->protocol != US_PROTOCOL_PYROSCOPE && us_read_u8(&cursor) == 0x0a &&
           us_read_uleb(&cursor) && us_read_u8(&cursor) == 0x08 && us_read_uleb(&cursor);
}

static void count_sent(struct us_sender *sender, const struct us_request *request, bool partial)
{
    pthread_mutex_lock(&sender->lock);
    sender->status.requests++;
    sender->status.bytes += request->body.size;
    sender->status.sent += request->samples;
    bool warns = partial && !sender->status.partly_refused++;
    pthread_mutex_unlock(&sender->lock);
    if (warns)
        us_warn(&sender->options->warnings,
                "the store took only part of a request; its log says why");
}

/* False if it is to be tried again, and then `error` says why. */
static bool send_request(struct us_sender *sender, const struct us_request *request,
                         struct us_error *error)
{
    const char *url = sender->options->url;
    struct us_answer answer;
    if (!request->body.size) {
        count_dropped(sender, request->samples, "a file in the spool is damaged");
        return true;
    }
    if (!us_http_post(sender->http, request, &answer, error))
        return false;
    if (answer.status / 100 == 2) {
        count_sent(sender, request, is_partial(sender, &answer));
        return true;
    }
    us_fail(error, US_ERROR_SYSTEM, "%.*s answers %ld%s", us_url_shown(url), url, answer.status,
            advice_for(sender, answer.status));
    if (!may_retry(sender, answer.status)) {
        count_dropped(sender, request->samples, error->message);
        return true;
    }
    if (answer.retry_after > LONGEST_RETRY_AFTER_SECONDS)
        answer.retry_after = LONGEST_RETRY_AFTER_SECONDS;
    sender->not_before = us_now() + answer.retry_after * US_SECOND;
    return false;
}

/* The delay doubles, and is cut by up to half so that a fleet does not come back all at once. */
static uint64_t back_off(struct us_sender *sender, const struct us_error *error)
{
    if (!sender->delay && !sender->cancelled)
        us_warn(&sender->options->warnings, "%s; profiles wait in %s", error->message,
                sender->options->spool);
    uint64_t longest = LONGEST_DELAY_MILLISECONDS * US_MILLISECOND, now = us_now();
    sender->delay = sender->delay ? 2 * sender->delay : FIRST_DELAY_MILLISECONDS * US_MILLISECOND;
    sender->delay = sender->delay < longest ? sender->delay : longest;
    return now + sender->delay - us_hash_pair(now, (uint64_t)getpid()) % (sender->delay / 2);
}

/* Returns when to try again, or zero if nothing is left. */
static uint64_t send_spool(struct us_sender *sender)
{
    struct us_error error;
    struct us_spool_list list = {0};
    bool ok = us_spool_list(sender->options, &list, &error);
    for (size_t i = 0; ok && !sender->cancelled && i < list.entries.count; i++) {
        struct us_spooled spooled;
        if (!us_spool_take(sender->options, &list.entries.items[i], &spooled))
            continue;
        ok = send_request(sender, &spooled.request, &error);
        us_spool_release(&spooled, ok);
        if (ok)
            sender->delay = 0;
    }
    us_vec_free(&list.entries);
    return ok ? 0 : back_off(sender, &error);
}

/* Closing cuts our own delay short for a last try, but not one that the store has asked for. */
static void *run(void *context)
{
    struct us_sender *sender = context;
    uint64_t retry_time = 0;
    pthread_mutex_lock(&sender->lock);
    while (!sender->cancelled) {
        uint64_t due =
            sender->closing || sender->not_before > retry_time ? sender->not_before : retry_time;
        if (us_now() < due) {
            wait_until(sender, due);
        } else if (!retry_time && !sender->has_news && !sender->closing) {
            pthread_cond_wait(&sender->changed, &sender->lock);
        } else {
            bool is_last = sender->closing;
            sender->has_news = false;
            pthread_mutex_unlock(&sender->lock);
            retry_time = send_spool(sender);
            pthread_mutex_lock(&sender->lock);
            if (is_last && (!retry_time || sender->not_before <= us_now()))
                break;
        }
    }
    sender->finished = true;
    pthread_cond_broadcast(&sender->changed);
    pthread_mutex_unlock(&sender->lock);
    return NULL;
}

struct us_sender *us_sender_open(const struct us_push_options *options, struct us_error *error)
{
    struct us_sender *sender = malloc(sizeof *sender);
    if (!sender) {
        us_fail_memory(error);
        return NULL;
    }
    *sender =
        (struct us_sender){.options = options, .lock = PTHREAD_MUTEX_INITIALIZER, .has_news = true};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&sender->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    sender->http = us_http_open(options, &sender->cancelled, error);
    if (sender->http && us_spool_prepare(options, error))
        return sender;
    us_sender_close(sender, &(struct us_push_status){0});
    return NULL;
}

bool us_sender_start(struct us_sender *sender, struct us_error *error)
{
    sender->started = us_thread_start(&sender->thread, run, sender, error);
    return sender->started;
}

void us_sender_add(struct us_sender *sender, const struct us_request *request)
{
    struct us_error error;
    uint64_t dropped = 0;
    /* The folder may have been cleaned away since. */
    if (!us_spool_prepare(sender->options, &error) ||
        !us_spool_add(sender->options, request, &dropped, &error))
        count_dropped(sender, dropped + request->samples, error.message);
    else if (dropped)
        count_dropped(sender, dropped,
                      "the spool is full, so the oldest profiles go; see --spool-size");
    pthread_mutex_lock(&sender->lock);
    sender->has_news = true;
    pthread_cond_broadcast(&sender->changed);
    pthread_mutex_unlock(&sender->lock);
}

static void finish(struct us_sender *sender)
{
    uint64_t deadline = us_now() + CLOSING_SECONDS * US_SECOND;
    pthread_mutex_lock(&sender->lock);
    sender->closing = true;
    pthread_cond_broadcast(&sender->changed);
    while (!sender->finished && us_now() < deadline)
        wait_until(sender, deadline);
    sender->cancelled = true;
    pthread_cond_broadcast(&sender->changed);
    pthread_mutex_unlock(&sender->lock);
    pthread_join(sender->thread, NULL);
    struct us_spool_list list = {0};
    struct us_error ignored;
    us_spool_list(sender->options, &list, &ignored);
    sender->status.spooled = list.samples;
    us_vec_free(&list.entries);
}

void us_sender_close(struct us_sender *sender, struct us_push_status *status)
{
    if (!sender)
        return;
    if (sender->started)
        finish(sender);
    *status = sender->status;
    us_http_close(sender->http);
    pthread_cond_destroy(&sender->changed);
    pthread_mutex_destroy(&sender->lock);
    free(sender);
}
