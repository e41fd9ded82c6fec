/* The start and the end of every command that reads. */
#include "cli/cli.h"
#include "cli/messages.h"
#include "cli/signals.h"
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

struct us_pipeline *cli_open(const struct cli_call *call, const char *path, struct us_error *error)
{
    path = path ? path : call->input.path;
    const char *output = cli_flag(call, "output");
    if (output && is_same_file(path, output)) {
        us_fail(error, US_ERROR_USAGE, "%s is the recording; writing there would destroy it",
                output);
        return NULL;
    }
    struct us_bundle *bundle;
    if (!us_bundle_open(path, &bundle, error))
        return NULL;
    struct us_pipeline_options options = call->input.pipeline;
    if (bundle) {
        cli_guard_bundle(bundle);
        options.cleanup = cli_close_bundle;
        options.cleanup_context = bundle;
    }
    if (!call->input.quiet && !call->input.no_progress && isatty(STDERR_FILENO))
        options.progress = cli_show_progress;
    struct us_reader_options reading = {
        .path = path, .map_file = true, .selection = call->input.selection};
    return us_pipeline_open(reading, bundle, &options, error);
}

void cli_finish(const struct cli_call *call, const struct us_pipeline *pipeline)
{
    cli_clear_progress();
    if (call->input.quiet)
        return;
    const struct us_totals *totals = us_pipeline_totals(pipeline);
    const struct us_recording *recording = us_pipeline_recording(pipeline);
    uint64_t stacks =
        totals->samples - totals->ends[US_END_KERNEL_THREAD] - totals->ends[US_END_NO_STACK];
    if (!totals->samples && recording->complete)
        cli_note("warning: %s has no samples%s", recording->name,
                 totals->filtered || recording->unselected ? " that pass the filters" : "");
    else if (totals->broken * 100 > stacks)
        cli_note("%.1f%% of the stacks in %s are broken; `unspool check` says why",
                 100 * (double)totals->broken / (double)stacks, recording->name);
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
    /* The events come out in order of their index, and few names fit in the line. */
    for (uint32_t last = tally->event; used < sizeof names;) {
        uint32_t next = US_NONE;
        for (size_t i = 0; i < tally->rows.count; i++)
            if (tally->rows.items[i].event > last && tally->rows.items[i].event < next)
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
