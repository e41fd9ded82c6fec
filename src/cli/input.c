/* The start and the end of every command that reads. */
#include "cli/cli.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "session/inputs.h"
#include "session/open.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *left, const char *right)
{
    struct stat first, second;
    return stat(left, &first) == 0 && stat(right, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool check_paths(const struct cli_call *call, const struct us_inputs *inputs,
                        struct us_error *error)
{
    const char *output = cli_flag(call, "output");
    size_t standard_inputs = 0;
    for (size_t i = 0; i < inputs->paths.count; i++) {
        standard_inputs += strcmp(inputs->paths.items[i], "-") == 0;
        if (output && is_same_file(inputs->paths.items[i], output))
            return us_fail(error, US_ERROR_USAGE,
                           "%s is the recording; writing there would destroy it", output);
    }
    return standard_inputs < 2 ||
           us_fail(error, US_ERROR_USAGE, "only one recording can come from standard input");
}

/* What a pipeline borrows. The last, which is destroyed last, also holds the paths of all. */
struct loan {
    struct us_bundle *bundle;
    struct us_inputs inputs;
};

static void end_loan(void *context)
{
    struct loan *loan = context;
    if (!loan)
        return;
    if (loan->bundle)
        cli_close_bundle(loan->bundle);
    us_inputs_free(&loan->inputs);
    free(loan);
}

static bool open_bundles(const struct us_inputs *inputs, struct loan **loans,
                         struct us_error *error)
{
    for (size_t i = 0; i < inputs->recordings.count; i++) {
        if (!(loans[i] = calloc(1, sizeof **loans)))
            return us_fail_memory(error);
        if (!us_bundle_open(inputs->recordings.items[i].path, &loans[i]->bundle, error))
            return false;
        if (loans[i]->bundle)
            cli_guard_bundle(loans[i]->bundle);
    }
    return true;
}

static bool find_common_extent(const struct us_inputs *inputs, struct loan *const *loans,
                               struct us_selection *selection, struct us_error *error)
{
    bool needed = false;
    if (inputs->recordings.count > 1 && selection->time &&
        !us_time_check(selection->time, &needed, error))
        return false;
    for (size_t i = 0; needed && i < inputs->recordings.count; i++)
        if (!us_survey(inputs->recordings.items[i], loans[i]->bundle, &selection->extent, error))
            return false;
    return !selection->extent.open_ended ||
           us_fail(
               error, US_ERROR_USAGE,
               "--time cannot count across a pipe and other recordings; save it to a file first");
}

static struct us_pipeline *open_all(const struct cli_call *call, const char *const *paths,
                                    size_t count, bool as_one, struct us_error *error)
{
    struct us_inputs inputs = {0};
    struct loan *loans[US_MAX_RECORDINGS] = {0};
    struct us_selection selection = call->input.selection;
    struct us_pipeline_options options = call->input.pipeline;
    if (!call->input.quiet && !call->input.no_progress && isatty(STDERR_FILENO))
        options.progress = cli_show_progress;
    options.cleanup = end_loan;
    bool opened = us_inputs_find(&inputs, paths, count, error) &&
                  check_paths(call, &inputs, error) && open_bundles(&inputs, loans, error) &&
                  (!as_one || find_common_extent(&inputs, loans, &selection, error));
    const struct us_reader_options *recordings = inputs.recordings.items;
    size_t left = inputs.recordings.count;
    if (opened && left)
        loans[left - 1]->inputs = inputs;
    else
        us_inputs_free(&inputs);
    while (opened && left--) {
        struct us_reader_options reading = recordings[left];
        reading.map_file = true;
        reading.selection = selection;
        options.cleanup_context = loans[left];
        const struct us_bundle *bundle = loans[left]->bundle;
        loans[left] = NULL;
        opened = (options.joined = us_pipeline_open(reading, bundle, &options, error));
    }
    for (size_t i = 0; i < US_MAX_RECORDINGS; i++)
        end_loan(loans[i]);
    return options.joined;
}

struct us_pipeline *cli_open(const struct cli_call *call, const char *path, struct us_error *error)
{
    return path ? open_all(call, &path, 1, true, error)
                : open_all(call, call->input.paths, call->input.path_count, true, error);
}

struct us_pipeline *cli_open_runs(const struct cli_call *call, const char *const *paths,
                                  size_t count, struct us_error *error)
{
    return open_all(call, paths, count, false, error);
}

/* Our recorder finishes its stacks, so they are whole even where they have lost their names. */
static const char *lost_binary(const struct us_pipeline *pipeline)
{
    const char *recorder = us_pipeline_recording(pipeline)->recorder_version;
    if (!recorder || !strstr(recorder, "unspool"))
        return NULL;
    uint64_t serial = 0;
    for (struct us_object *object;
         (object = us_store_next_object(us_pipeline_store(pipeline), &serial));)
        if (us_object_is_missed(object))
            return us_object_key(object)->path;
    return NULL;
}

void cli_finish(const struct cli_call *call, const struct us_pipeline *pipeline)
{
    cli_clear_progress();
    if (call->input.quiet)
        return;
    const char *name = us_pipeline_recording(pipeline)->name;
    const char *others = us_pipeline_options(pipeline)->joined ? " and the others" : "";
    uint64_t samples = 0, stacks = 0, broken = 0;
    bool complete = true, filtered = false;
    const char *lost = NULL;
    for (; pipeline; pipeline = us_pipeline_options(pipeline)->joined) {
        const struct us_totals *totals = us_pipeline_totals(pipeline);
        const struct us_recording *recording = us_pipeline_recording(pipeline);
        samples += totals->samples;
        stacks +=
            totals->samples - totals->ends[US_END_KERNEL_THREAD] - totals->ends[US_END_NO_STACK];
        broken += totals->broken;
        complete &= recording->complete;
        lost = lost ? lost : lost_binary(pipeline);
        filtered |= totals->filtered || recording->unselected;
    }
    if (!samples && complete)
        cli_note("warning: %s%s %s no samples%s", name, others, *others ? "have" : "has",
                 filtered ? " that pass the filters" : "");
    else if (broken * 100 > stacks)
        cli_note("%.1f%% of the stacks in %s%s are broken; `unspool check` says why",
                 100 * (double)broken / (double)stacks, name, others);
    else if (lost)
        cli_note("%s is no longer to be found as it ran, so its frames have no names; see "
                 "`unspool check`",
                 lost);
}

int cli_conclude(const struct cli_call *call, struct us_pipeline *pipeline, bool done,
                 const struct us_error *error)
{
    if (done)
        cli_finish(call, pipeline);
    us_pipeline_destroy(pipeline);
    return done ? CLI_DONE : cli_fail(error);
}

void cli_note_other_events(const struct cli_call *call, const struct us_tally *tally)
{
    cli_clear_progress();
    if (call->input.quiet)
        return;
    char names[512];
    size_t used = 0;
    uint32_t wakers = us_tally_waker_event(tally);
    /* The events come out in order of their index, and few names fit in the line. */
    for (uint32_t last = tally->event; used < sizeof names;) {
        uint32_t next = US_NONE;
        for (size_t i = 0; i < tally->rows.count; i++)
            if (tally->rows.items[i].event > last && tally->rows.items[i].event < next &&
                tally->rows.items[i].event != wakers)
                next = tally->rows.items[i].event;
        if (next == US_NONE)
            break;
        used += (size_t)snprintf(names + used, sizeof names - used, used ? ", %s" : " %s",
                                 tally->recording->events.items[next]->name);
        last = next;
    }
    if (used)
        cli_note("showing %s; with --event you can see%s",
                 tally->recording->events.items[tally->event]->name, names);
}
