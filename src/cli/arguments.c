#include "cli/arguments.h"

#include "sys/threads.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

enum { MOST_OPTIONS = 64, FIRST_LONG_CODE = 256 };

const struct cli_option cli_input_options[] = {
    {"input", 'i', "FILE", "the recording or archive (default perf.data; - is standard input)"},
    {"symfs", 0, "DIR", "look for binaries under this root"},
    {"kallsyms", 0, "FILE", "kernel symbols"},
    {"vmlinux", 0, "FILE", "the kernel's ELF file"},
    {"buildid-dir", 0, "DIR", "perf's build-id cache (default ~/.debug)"},
    {"no-inline", 0, NULL, "leave out inlined calls"},
    {"no-demangle", 0, NULL, "keep C++ and Rust names mangled"},
    {"stitch", 0, NULL, "guess the rest of truncated stacks from other samples"},
    {"jobs", 0, "N", "threads to use (default: one for each CPU, up to 8)"},
    {"quiet", 'q', NULL, "no warnings and no progress"},
    {"pid", 0, "LIST", "only these processes"},
    {"tid", 0, "LIST", "only these threads"},
    {"comms", 0, "LIST", "only threads with these names"},
    {"time", 0, "START,STOP", "only this range: +1s,+1.5s or 10%-30% or 14:03:05,14:03:20"},
    {"event", 0, "NAME", "only this event"},
    {"filter", 0, "TEST", "only samples whose fields pass, as in 'fd == 1 && count > 99'"},
    {"weight", 0, "FIELD", "weigh samples by this field of their tracepoint"},
    {0},
};

static const struct cli_option help_option[] = {{"help", 'h', NULL, NULL}, {0}};

/* The options of one command, as getopt_long() wants them. */
struct grammar {
    const struct cli_option *options[MOST_OPTIONS];
    struct option longs[MOST_OPTIONS + 1];
    char shorts[3 * MOST_OPTIONS + 3];
    int count;
};

static void add_options(struct grammar *grammar, const struct cli_option *options)
{
    for (; options && options->name && grammar->count < MOST_OPTIONS; options++) {
        int colons = !options->argument            ? no_argument
                     : options->argument[0] == '[' ? optional_argument
                                                   : required_argument;
        int code = options->letter ? options->letter : FIRST_LONG_CODE + grammar->count;
        grammar->options[grammar->count] = options;
        grammar->longs[grammar->count++] = (struct option){options->name, colons, NULL, code};
        size_t used = strlen(grammar->shorts);
        if (options->letter)
            snprintf(grammar->shorts + used, sizeof grammar->shorts - used, "%c%.*s",
                     options->letter, colons, "::");
    }
}

static const struct cli_option *option_for(const struct grammar *grammar, int code)
{
    for (int i = 0; i < grammar->count; i++)
        if (grammar->longs[i].val == code)
            return grammar->options[i];
    return NULL;
}

static int refuse(const struct cli_call *call, const struct grammar *grammar, int code,
                  const char *word)
{
    const struct cli_option *option = option_for(grammar, optopt);
    if (option)
        return cli_usage_error(call, code == ':' ? "--%s needs a value" : "--%s takes no value",
                               option->name);
    return optopt ? cli_usage_error(call, "there is no option -%c", optopt)
                  : cli_usage_error(call, "there is no option %s", word);
}

static bool read_input_flags(struct cli_call *call)
{
    uint64_t jobs = 0;
    if (!cli_flag_number(call, "jobs", 1, US_MAX_JOBS, &jobs))
        return false;
    const char *path = cli_flag(call, "input");
    bool quiet = cli_flag(call, "quiet");
    call->input = (struct cli_input){
        .path = path ? path : "perf.data",
        .quiet = quiet,
        .selection = {.time = cli_flag(call, "time"),
                      .condition = cli_flag(call, "filter"),
                      .weight = cli_flag(call, "weight"),
                      .split_groups = call->command->adds_up},
        .pipeline = {.store = {.symfs = cli_flag(call, "symfs"),
                               .buildid_dir = cli_flag(call, "buildid-dir"),
                               .kallsyms = cli_flag(call, "kallsyms"),
                               .vmlinux = cli_flag(call, "vmlinux"),
                               .warnings = cli_warnings(quiet)},
                     .filter = {.pids = cli_flag(call, "pid"),
                                .tids = cli_flag(call, "tid"),
                                .comms = cli_flag(call, "comms"),
                                .events = cli_flag(call, "event")},
                     .jobs = (unsigned)jobs,
                     .no_inline = cli_flag(call, "no-inline"),
                     .no_demangle = cli_flag(call, "no-demangle"),
                     .stitch = cli_flag(call, "stitch")},
    };
    return true;
}

int cli_parse(struct cli_call *call, int argc, char **argv, bool *wants_help)
{
    const struct cli_command *command = call->command;
    struct grammar grammar = {0};
    snprintf(grammar.shorts, sizeof grammar.shorts, command->runs_program ? "+:" : ":");
    add_options(&grammar, command->options);
    add_options(&grammar, command->reads ? cli_input_options : NULL);
    add_options(&grammar, help_option);

    US_VEC(struct cli_flag) flags = {0};
    for (int code; (code = getopt_long(argc, argv, grammar.shorts, grammar.longs, NULL)) != -1;) {
        const struct cli_option *option = option_for(&grammar, code);
        if (!option)
            return refuse(call, &grammar, code, argv[optind - 1]);
        if (!us_vec_push(&flags, (struct cli_flag){option->name, optarg ? optarg : ""})) {
            cli_note("out of memory");
            return CLI_FAILED;
        }
        call->flags = flags.items;
        call->flag_count = flags.count;
    }
    call->operands = argv + optind;
    call->operand_count = (size_t)(argc - optind);
    *wants_help = cli_flag(call, "help");
    if (*wants_help)
        return CLI_DONE;
    if (call->operand_count && !command->operands)
        return cli_usage_error(call, "'%s' is not expected here%s", call->operands[0],
                               command->reads ? "; name a recording with -i" : "");
    return !command->reads || read_input_flags(call) ? CLI_DONE : CLI_USAGE;
}

const char *cli_flag(const struct cli_call *call, const char *name)
{
    for (size_t i = call->flag_count; i-- > 0;)
        if (strcmp(call->flags[i].name, name) == 0)
            return call->flags[i].value;
    return NULL;
}

bool cli_flag_number(const struct cli_call *call, const char *name, uint64_t minimum,
                     uint64_t maximum, uint64_t *value)
{
    const char *text = cli_flag(call, name);
    if (!text)
        return true;
    char *end;
    errno = 0;
    unsigned long long number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || number < minimum || number > maximum) {
        cli_usage_error(call, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                        name, minimum, maximum, text);
        return false;
    }
    *value = number;
    return true;
}
