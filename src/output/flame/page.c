/* The viewer with a profile inside: text as JSON, and the bulk as varints in base64.
 * viewer/profile.js reads both. */
#include "output/flame/flame.h"

#include "analysis/function_name.h"
#include "analysis/own_code.h"
#include "output/escape.h"
#include "output/formats/varint.h"
#include "output/units.h"

#include "output/flame/problems.h"
#include "output/viewer.inc"

#include <inttypes.h>
#include <limits.h>
#include <math.h>

enum { NANOSECONDS_PER_TICK = 1000 };

/* One side for a flame graph; two for a differential one, where each side counts as an event. */
struct page {
    const struct us_calltree *tree;
    const struct us_runs *sides;            /* their runs lie in one array */
    const struct us_comparison *comparison; /* or null */
    const struct us_audit *audits;          /* of each side */
    bool inverted;
    struct us_listing_options listings;
};

static size_t side_count(const struct page *page)
{
    return page->comparison ? US_SIDE_COUNT : 1;
}

static size_t run_count(const struct page *page)
{
    return page->comparison ? us_comparison_run_count(page->comparison) : 1;
}

static const struct us_compared *run_at(const struct page *page, size_t index)
{
    return &page->sides->items[index];
}

static size_t side_of(const struct page *page, size_t run)
{
    return run >= page->sides->count;
}

/* Whether its samples stand for the time up to theirs, and not for an instant. */
static bool spans_time(const struct us_row *row, uint32_t waker_event)
{
    return row->wait != US_WAIT_NONE || row->event == waker_event;
}

/* A wait can begin before the first sample. */
static uint64_t start_of(const struct us_tally *tally)
{
    uint64_t start = tally->first_time;
    for (size_t i = 0; i < tally->timeline.count; i++) {
        const struct us_moment *moment = &tally->timeline.items[i];
        if (tally->rows.items[moment->row].wait != US_WAIT_NONE && moment->weight < moment->time &&
            moment->time - moment->weight < start)
            start = moment->time - moment->weight;
    }
    return start;
}

static void put_key(struct us_sink *sink, const char *key, const char *text)
{
    us_put_format(sink, "\"%s\":", key);
    us_put_script_json(sink, text);
    us_put_char(sink, ',');
}

static void put_recordings(struct us_sink *sink, const struct page *page)
{
    us_put(sink, "\"recordings\":[");
    for (size_t i = 0; i < side_count(page); i++) {
        const struct us_runs *runs = &page->sides[i];
        const struct us_recording *first = runs->items->tally->recording;
        uint64_t lost = 0;
        bool complete = true;
        for (size_t run = 0; run < runs->count; run++) {
            lost += runs->items[run].tally->recording->lost;
            complete &= runs->items[run].tally->recording->complete;
        }
        char name[PATH_MAX], date[US_DATE_SIZE];
        snprintf(name, sizeof name, runs->count > 1 ? "%s and %zu more" : "%s",
                 page->comparison ? first->name : us_short_path(first->name), runs->count - 1);
        us_put(sink, i ? ",{" : "{");
        put_key(sink, "name", name);
        put_key(sink, "arch", first->arch);
        uint64_t start = start_of(runs->items->tally);
        put_key(sink, "start",
                first->wall_offset && start ? us_format_date(date, start + first->wall_offset)
                                            : NULL);
        us_put_format(sink, "\"lost\":%" PRIu64 ",\"complete\":%s}", lost,
                      complete ? "true" : "false");
    }
    us_put(sink, "],\n");
}

/* In thousandths and billionths, since %f would follow the caller's locale. */
static void put_runs(struct us_sink *sink, const struct page *page)
{
    bool several = run_count(page) > US_SIDE_COUNT;
    us_put_format(sink, "\"spreadFactor\":%llde-3,\"runs\":[",
                  several ? llround(us_comparison_spread_factor(page->comparison) * 1e3) : 0);
    for (size_t i = 0; several && i < run_count(page); i++)
        us_put_format(sink, "%s{\"side\":%zu,\"scale\":%llde-9}", i ? "," : "", side_of(page, i),
                      llround(fmin(run_at(page, i)->scale, 1e9) * 1e9));
    us_put(sink, "],\n");
}

static void put_events(struct us_sink *sink, const struct page *page)
{
    const struct us_tally *tally = run_at(page, 0)->tally;
    size_t count = page->comparison ? side_count(page) : tally->recording->events.count;
    us_put(sink, "\"events\":[");
    for (size_t i = 0; i < count; i++) {
        const struct us_event *event =
            page->comparison ? page->sides[i].items->event : tally->recording->events.items[i];
        us_put(sink, i ? ",{" : "{");
        put_key(sink, "name", event->name);
        us_put_format(sink, "\"nanoseconds\":%s,\"uncertainty\":%" PRIu64 "}",
                      us_event_counts_time(event) ? "true" : "false", us_event_uncertainty(event));
    }
    uint32_t shown = page->comparison ? US_AFTER : tally->event == US_NONE ? 0 : tally->event;
    us_put_format(sink, "],\"event\":%" PRIu32 ",\"wakerEvent\":%" PRId32 ",\n", shown,
                  (int32_t)(page->comparison ? US_NONE : us_tally_waker_event(tally)));
}

static void put_threads(struct us_sink *sink, const struct page *page)
{
    const char *separator = "";
    us_put(sink, "\"threads\":[");
    for (size_t run = 0; run < run_count(page); run++) {
        const struct us_tally *tally = run_at(page, run)->tally;
        for (size_t i = 0; i < tally->threads.count; i++, separator = ",") {
            const struct us_thread_label *thread = &tally->threads.items[i];
            us_put_format(sink, "%s{\"run\":%zu,\"pid\":%" PRId32 ",\"tid\":%" PRId32 ",\"name\":",
                          separator, run, (int32_t)thread->pid, (int32_t)thread->tid);
            us_put_script_json(sink, thread->comm);
            us_put_char(sink, '}');
        }
    }
    us_put(sink, "],\n");
}

/* Each function's name without template arguments, or 0 where it has none. */
static bool put_short_names(struct us_sink *sink, const struct us_calltree *tree)
{
    US_VEC(char) buffer = {0};
    us_put(sink, "\"shortNames\":[");
    size_t i = 0;
    for (; i < tree->functions.count; i++) {
        const struct us_string *name = &tree->strings.all.items[tree->functions.items[i].name];
        if (!us_vec_reserve(&buffer, name->length + 1))
            break;
        us_put(sink, i ? "," : "");
        if (strchr(name->text, '<'))
            us_put_script_json(sink, us_short_name(buffer.items, name->text));
        else
            us_put_char(sink, '0');
    }
    us_put(sink, "],\n");
    us_vec_free(&buffer);
    return i == tree->functions.count;
}

static bool put_text_part(struct us_sink *sink, const struct page *page)
{
    us_put(sink, "<script type=\"application/json\" id=\"profile-text\">{");
    us_put_format(sink, "\"inverted\":%s,\"normalized\":%s,\"noiseSigmas\":%d,",
                  page->inverted ? "true" : "false",
                  page->comparison && page->comparison->normalized ? "true" : "false",
                  US_NOISE_SIGMAS);
    if (!us_put_page_problems(sink, page->audits, side_count(page)))
        return false;
    put_recordings(sink, page);
    put_runs(sink, page);
    put_events(sink, page);
    put_threads(sink, page);
    bool written = put_short_names(sink, page->tree);
    us_put(sink, "\"strings\":[");
    for (size_t i = 0; i < page->tree->strings.all.count; i++) {
        us_put(sink, i ? "," : "");
        us_put_script_json(sink, page->tree->strings.all.items[i].text);
    }
    us_put(sink, "]}</script>\n");
    return written;
}

static void put_functions_and_sites(struct us_sink *numbers, const struct us_calltree *tree)
{
    us_put_varint(numbers, tree->functions.count);
    for (size_t i = 0; i < tree->functions.count; i++) {
        const struct us_call_function *function = &tree->functions.items[i];
        us_put_varint(numbers, function->name);
        us_put_varint(numbers, function->binary);
        us_put_varint(numbers, function->kind);
        us_put_varint(numbers, function->wait);
    }
    us_put_varint(numbers, tree->sites.count);
    for (size_t i = 0; i < tree->sites.count; i++) {
        const struct us_call_site *site = &tree->sites.items[i];
        us_put_varint(numbers, site->function);
        us_put_varint(numbers, site->file);
        us_put_varint(numbers, site->line);
        us_put_varint(numbers,
                      (unsigned)site->inferred << 2 | (unsigned)site->guessed << 1 | site->inlined);
    }
}

/* Parents before their children, so that a subtree is a run of numbers. A node is its site and a
 * bit; when that is set, how many levels to climb to its parent follows. */
static void put_nodes(struct us_sink *numbers, const struct us_trie *trie, uint32_t *positions)
{
    us_put_varint(numbers, trie->nodes.count);
    uint32_t closed;
    uint32_t node = us_trie_next(trie, US_TRIE_ROOT, true, &closed);
    for (uint32_t position = 1; node != US_NONE; node = us_trie_next(trie, node, true, &closed)) {
        positions[node] = position++;
        us_put_varint(numbers, (uint64_t)trie->nodes.items[node].key << 1 | (closed != 0));
        if (closed)
            us_put_varint(numbers, closed);
    }
}

static void put_rows(struct us_sink *numbers, const struct page *page, const uint32_t *positions)
{
    size_t count = 0;
    for (size_t run = 0; run < run_count(page); run++)
        for (size_t i = 0; i < run_at(page, run)->tally->rows.count; i++)
            count += run_at(page, run)->leaves[i] != US_NONE;
    us_put_varint(numbers, count);
    size_t first_thread = 0;
    for (size_t run = 0; run < run_count(page); run++) {
        const struct us_tally *tally = run_at(page, run)->tally;
        uint32_t waker_event = us_tally_waker_event(tally);
        for (size_t i = 0; i < tally->rows.count; i++) {
            const struct us_row *row = &tally->rows.items[i];
            uint32_t leaf = run_at(page, run)->leaves[i];
            if (leaf == US_NONE)
                continue;
            us_put_varint(numbers, positions[leaf]);
            us_put_varint(numbers, first_thread + row->thread);
            us_put_varint(numbers, page->comparison ? side_of(page, run) : row->event);
            us_put_varint(numbers, row->samples);
            us_put_varint(numbers, row->weight);
            us_put_varint(numbers, (unsigned)row->wait << 1 | spans_time(row, waker_event));
        }
        first_thread += tally->threads.count;
    }
}

/* A step from the previous value, with its sign in the lowest bit. */
static void put_step(struct us_sink *numbers, uint64_t *previous, uint64_t value)
{
    us_put_varint(numbers,
                  value < *previous ? (*previous - value) << 1 | 1 : (value - *previous) << 1);
    *previous = value;
}

static void put_timeline(struct us_sink *numbers, const struct page *page)
{
    const struct us_tally *tally = run_at(page, 0)->tally;
    size_t count = page->comparison ? 0 : tally->timeline.count;
    us_put_varint(numbers, count);
    uint64_t tick = 0, weight = 0, start = start_of(tally);
    for (size_t i = 0; i < count; i++) {
        const struct us_moment *moment = &tally->timeline.items[i];
        uint64_t time = moment->time > start ? moment->time - start : 0;
        put_step(numbers, &tick, time / NANOSECONDS_PER_TICK);
        put_step(numbers, &weight, moment->weight);
        us_put_varint(numbers, moment->row);
    }
}

static void put_base64(struct us_sink *sink, const char *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint32_t bits = 0;
        for (size_t i = at; i < at + 3; i++)
            bits = bits << 8 | (i < size ? (uint8_t)bytes[i] : 0U);
        char group[] = {digits[bits >> 18], digits[bits >> 12 & 63], digits[bits >> 6 & 63],
                        digits[bits & 63]};
        for (size_t i = size - at + 1; i < sizeof group; i++)
            group[i] = '=';
        us_put_bytes(sink, group, sizeof group);
    }
}

static bool put_number_part(struct us_sink *sink, const struct page *page)
{
    uint32_t *positions = calloc(page->tree->trie.nodes.count, sizeof *positions);
    if (!positions)
        return false;
    struct us_sink numbers;
    us_sink_open_memory(&numbers);
    put_functions_and_sites(&numbers, page->tree);
    put_nodes(&numbers, &page->tree->trie, positions);
    put_rows(&numbers, page, positions);
    put_timeline(&numbers, page);
    free(positions);

    us_put(sink, "<script type=\"text/plain\" id=\"profile-numbers\">");
    put_base64(sink, numbers.buffer, numbers.used);
    us_put(sink, "</script>\n");
    bool written = !numbers.system_error;
    us_sink_discard(&numbers);
    return written;
}

static bool put_page(struct us_sink *sink, const struct page *page, struct us_error *error)
{
    us_put_bytes(sink, viewer_head, sizeof viewer_head);
    const struct us_compared *run = run_at(page, 0);
    bool written =
        ((put_text_part(sink, page) && put_number_part(sink, page)) || us_fail_memory(error)) &&
        us_put_listings(sink, run->tally, page->tree, run->leaves, &page->listings, error);
    us_put_bytes(sink, viewer_tail, sizeof viewer_tail);
    return written;
}

bool us_write_flame_page(const struct us_tally *tally, struct us_flame_options options,
                         struct us_sink *sink, struct us_error *error)
{
    struct us_calltree tree;
    struct us_calltree_options detail = {.thread_roots = true, .marks = true, .lines = true};
    struct us_compared run = {.tally = tally};
    if (us_calltree_init(&tree, detail))
        run.leaves = us_calltree_add(&tree, tally, US_EVERY_EVENT);
    struct page page = {.tree = &tree,
                        .sides = &(struct us_runs){&run, 1},
                        .inverted = options.inverted,
                        .listings = options.listings,
                        .audits = options.audit};
    bool written = (run.leaves || us_fail_memory(error)) &&
                   (!options.own || !tally->rows.count ||
                    us_keep_own_code(&tree, tally, run.leaves, options.own, NULL, error)) &&
                   put_page(sink, &page, error);
    free(run.leaves);
    us_calltree_free(&tree);
    return written;
}

bool us_write_diff_page(const struct us_comparison *comparison,
                        const struct us_audit audits[US_SIDE_COUNT], struct us_sink *sink,
                        struct us_error *error)
{
    struct page page = {&comparison->tree, comparison->sides, comparison, .audits = audits};
    return put_page(sink, &page, error);
}
