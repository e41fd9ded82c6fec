/* What the commands share. src/cli/commands/NAME.c defines cli_NAME_command; the build lists them.
 */
#ifndef US_CLI_CLI_H
#define US_CLI_CLI_H

#include "perfdata/read/options.h"
#include "profile/sum.h"

enum { CLI_DONE = 0, CLI_FAILED = 1, CLI_USAGE = 2 };

struct cli_option {
    const char *name; /* without the dashes; null ends a list */
    char letter;      /* or zero */
    /* Its name in the help; null for a switch. "[=X]" is optional, and so is "[X]", which may also
     * be the next word. */
    const char *argument;
    const char *help; /* null for one that is only there for the habits of perf's users */
};

/* The flags of every command that reads a recording. */
struct cli_input {
    const char *const *paths; /* at least one */
    size_t path_count;
    struct us_selection selection;
    struct us_pipeline_options pipeline;
    bool quiet, no_progress;
};

/* A parsed command line. */
struct cli_call {
    const struct cli_command *command;
    struct cli_input input;
    struct cli_flag {
        const char *name, *value; /* the value of a switch is "" */
    } * flags;                    /* in the order given */
    size_t flag_count;
    char **operands; /* null-terminated */
    size_t operand_count;
    struct us_arena texts;
};

struct cli_command {
    const char *name, *summary;
    const char *operands; /* for the usage line; null when it takes none, or only recordings */
    const char *example;  /* whole lines, each indented by two spaces */
    const struct cli_option *options;
    bool reads;        /* takes the flags of struct cli_input */
    bool reads_all;    /* but for those that choose samples */
    bool adds_up;      /* shows sums, in which every counter of a group has its own */
    bool runs_program; /* flags end at the first operand */
    int (*run)(const struct cli_call *call);
};

/* The last value given for a flag; null when it is absent. */
const char *cli_flag(const struct cli_call *call, const char *name);
/* Leaves `value` alone when the flag is absent. False after printing a usage error. */
bool cli_flag_number(const struct cli_call *call, const char *name, uint64_t minimum,
                     uint64_t maximum, uint64_t *value);

/* These print one line to standard error, with control characters escaped. */
void cli_note(const char *format, ...) US_PRINTF(1);
int cli_usage_error(const struct cli_call *call, const char *format, ...) US_PRINTF(2);
/* Returns the exit status. A closed pipe prints nothing. */
int cli_fail(const struct us_error *error);
/* Prints the library's warnings, unless quiet. */
struct us_warnings cli_warnings(bool quiet);

/* Opens recordings, archives and folders of them with the call's flags, each joined to the one
 * before. `path` null means those of -i. */
struct us_pipeline *cli_open(const struct cli_call *call, const char *path, struct us_error *error);
/* The same for runs of one job, in each of which --time counts from its own start. */
struct us_pipeline *cli_open_runs(const struct cli_call *call, const char *const *paths,
                                  size_t count, struct us_error *error);
/* Ends the progress line, and points to `unspool check` when over 1% of the stacks were broken. */
void cli_finish(const struct cli_call *call, const struct us_pipeline *pipeline);
/* The usual end: cli_finish() or cli_fail(), and destroying the profile, which may be null. Returns
 * the exit status. */
int cli_conclude(const struct cli_call *call, struct us_pipeline *pipeline, bool done,
                 const struct us_error *error);
/* Names the events that have samples but are not the one that a view shows. */
void cli_note_other_events(const struct cli_call *call, const struct us_tally *tally);

#endif
