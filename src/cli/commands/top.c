#include "cli/arguments.h"
#include "cli/record/flags.h"
#include "cli/record/quantity.h"
#include "cli/record/stop.h"
#include "cli/top/live.h"
#include "cli/top/screen.h"
#include "output/units.h"
#include "record/system.h"

#include <stdio.h>
#include <unistd.h>

enum { WINDOW_SECONDS = 10, KEY_MILLISECONDS = 250 };

static const struct cli_option options[] = {
    {"window", 0, "TIME", "show the samples of this long (default 10s)"},
    {"refresh", 'd', "TIME", "how often to show new samples (default 1s)"},
    {"output", 'o', "FILE", "where the key w saves the window (default top-1.data, and so on)"},
    {"freq", 'F', "HZ", "samples a second (default 999), or max"},
    CLI_SAMPLING_OPTIONS,
    {"no-inherit", 0, NULL, "leave out descendants and new threads"},
    {"all-user", 0, NULL, "sample user mode only"},
    {"no-bpf", 0, NULL, "take the kernel's stack dumps even where the BPF collector is allowed"},
    {"source-dir", 0, "DIR", "where the source files are now"},
    {0},
};

static bool is_among(const struct cli_option *option, const char *name)
{
    while (option->name && strcmp(option->name, name) != 0)
        option++;
    return option->name;
}

/* A flag that would do nothing, or null. */
static const char *idle_flag(const struct cli_call *call, bool is_live)
{
    for (size_t i = 0; i < call->flag_count; i++) {
        const char *name = call->flags[i].name;
        if (!is_among(is_live ? options : cli_input_options, name) && strcmp(name, "quiet") != 0 &&
            strcmp(name, "buildid-dir") != 0 && strcmp(name, "source-dir") != 0)
            return name;
    }
    return NULL;
}

static bool browse(const struct cli_call *call, struct us_browser *browser,
                   const struct us_tally *tally, struct us_error *error)
{
    if (!us_browser_show(browser, tally))
        return us_fail_memory(error);
    cli_catch_stop_signals();
    if (!cli_screen_open(call, error))
        return false;
    char status[256];
    snprintf(status, sizeof status, "%s%s",
             tally->recording->complete ? "" : US_CUT_SHORT_LABEL " ", tally->recording->name);
    for (int key = CLI_REDRAW; key != CLI_HUNG_UP && !cli_told_to_stop();
         key = cli_screen_key(KEY_MILLISECONDS)) {
        enum us_wish wish = key >= 0 ? us_browser_press(browser, key) : US_WISH_NONE;
        if (wish == US_WISH_QUIT)
            break;
        if (wish != US_WISH_NONE)
            us_browser_tell(browser, "that key is for a live view; this is a recording already");
        if (key != CLI_NO_KEY)
            cli_screen_draw(browser, status);
    }
    cli_screen_close();
    return true;
}

static int browse_recording(const struct cli_call *call, struct us_browser *browser)
{
    struct us_error error;
    struct us_tally tally = {0};
    struct us_pipeline *pipeline = cli_open(call, NULL, &error);
    bool done = pipeline && us_tally_sum(&tally, pipeline, (struct us_tally_options){0}, &error) &&
                browse(call, browser, &tally, &error);
    us_browser_destroy(browser);
    us_tally_free(&tally);
    return cli_conclude(call, pipeline, done, &error);
}

static int read_live_flags(const struct cli_call *call, struct us_arena *lists,
                           struct cli_live_top *top)
{
    *top = (struct cli_live_top){.call = call,
                                 .window = WINDOW_SECONDS * US_SECOND,
                                 .refresh = US_SECOND,
                                 .output = cli_flag(call, "output"),
                                 .quiet = cli_flag(call, "quiet")};
    if (!cli_flag_time(call, "window", &top->window) ||
        !cli_flag_time(call, "refresh", &top->refresh))
        return CLI_USAGE;
    if (top->output && strcmp(top->output, "-") == 0)
        return cli_usage_error(call, "a window is saved to a file, not to the terminal");
    int status = cli_read_sampling_flags(call, lists, &top->session);
    struct us_live_options *live = &top->session.live;
    live->all_cpus |=
        !call->operand_count && !live->pids && !live->tids && !live->cpus && !live->cgroups;
    return status;
}

static int run(const struct cli_call *call)
{
    bool is_live = !cli_flag(call, "input");
    const char *idle = idle_flag(call, is_live);
    if (idle)
        return cli_usage_error(call, "--%s applies only %s -i", idle, is_live ? "with" : "without");
    if (!is_live && call->operand_count)
        return cli_usage_error(call, "give a command or -i, not both");
    struct us_arena lists = {0};
    struct cli_live_top top;
    int status = is_live ? read_live_flags(call, &lists, &top) : CLI_DONE;
    const char *kind = getenv("TERM");
    if (status == CLI_DONE && (!isatty(STDOUT_FILENO) || (kind && strcmp(kind, "dumb") == 0)))
        status = cli_usage_error(call, "this needs a terminal; `unspool report` prints the same");
    if (status == CLI_DONE) {
        struct us_source_places places = {cli_flag(call, "source-dir"), cli_flag(call, "symfs")};
        struct us_browser *browser = us_browser_create(places, is_live);
        struct us_error error;
        status = !browser  ? (us_fail_memory(&error), cli_fail(&error))
                 : is_live ? cli_run_live_top(&top, browser)
                           : browse_recording(call, browser);
    }
    us_arena_free(&lists);
    return status;
}

const struct cli_command cli_top_command = {
    .name = "top",
    .summary =
        "Watch running programs in the terminal, or browse a recording, down to instructions",
    .operands = "[--] [COMMAND...]",
    .example = "  unspool top -p 1234\n"
               "  unspool top -- ./server --port 8080\n"
               "  unspool top -i perf.data\n",
    .options = options,
    .reads = true,
    .adds_up = true,
    .runs_program = true,
    .run = run,
};
