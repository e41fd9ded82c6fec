#include "cli/arguments.h"

#include "sys/threads.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

enum { MOST_OPTIONS = 64, FIRST_LONG_CODE = 256 };

const struct cli_option cli_input_options[] = {
    {"input", 'i', "FILE", "a recording, archive or folder (default perf.data); may be repeated"},
    {"symfs", 0, "DIR", "look for binaries under this root"},
    {"kallsyms", 0, "FILE", "kernel symbols"},
    {"vmlinux", 'k', "FILE", "the kernel's ELF file"},
    {"buildid-dir", 0, "DIR", "perf's build-id cache (default ~/.debug)"},
    {"no-inline", 0, NULL, "leave out inlined calls"},
    {"no-demangle", 0, NULL, "keep C++ and Rust names mangled"},
    {"interpreter-frames", 0, NULL, "also show the machinery of Python, the JVM and V8"},
    {"stitch", 0, NULL, "guess the rest of truncated stacks from other samples"},
    {"jobs", 'j', "N", "threads to use (default: one for each CPU, up to 8)"},
    {"quiet", 'q', NULL, "no warnings and no progress"},
    {"force", 'f', NULL, NULL},
    {"stdio", 0, NULL, NULL},
    {"inline", 0, NULL, NULL},
    {"demangle", 0, NULL, NULL},
    {0},
};

const struct cli_option cli_filter_options[] = {
    {"pid", 0, "LIST", "only these processes"},
    {"tid", 0, "LIST", "only these threads"},
    {"comms", 'c', "LIST", "only threads with these names"},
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

/* Those of -i, and the operands of a command that has no others. */
static bool gather_paths(struct cli_call *call)
{
    size_t bare = call->command->operands ? 0 : call->operand_count, count = 0;
    const char **paths =
        us_arena_alloc(&call->texts, (call->flag_count + bare + 1) * sizeof *paths);
    if (!paths)
        return false;
    for (size_t i = 0; i < call->flag_count; i++)
        if (strcmp(call->flags[i].name, "input") == 0)
            paths[count++] = call->flags[i].value;
    for (size_t i = 0; i < bare; i++)
        paths[count++] = call->operands[i];
    if (!count)
        paths[count++] = "perf.data";
    call->input.paths = paths;
    call->input.path_count = count;
    return true;
}

/* A list may be given in several flags. Null when there is none, and when memory runs out. */
static const char *joined_flag(struct cli_call *call, const char *name, bool *out_of_memory)
{
    const char *list = NULL;
    for (size_t i = 0; i < call->flag_count; i++) {
        if (strcmp(call->flags[i].name, name) != 0)
            continue;
        list = list ? us_arena_format(&call->texts, "%s,%s", list, call->flags[i].value)
                    : call->flags[i].value;
        *out_of_memory |= !list;
    }
    return list;
}

static int fail_memory(void)
{
    cli_note("out of memory");
    return CLI_FAILED;
}

/* Adds --cpu 0,2-3 to the tests of --filter. Returns the exit status. */
static int select_cpus(struct cli_call *call, const char *list)
{
    const char *filter = call->input.selection.condition, *tests = "";
    if (filter && strstr(filter, "||"))
        return cli_usage_error(call, "with || in --filter, test cpu there and leave out --cpu");
    for (char *end; tests; list = end + 1) {
        unsigned long first = strtoul(list, &end, 10), last = first;
        if (*end == '-' && isdigit((unsigned char)end[1]))
            last = strtoul(end + 1, &end, 10);
        if (!isdigit((unsigned char)*list) || last < first || (*end && *end != ','))
            return cli_usage_error(call, "--cpu takes numbers and ranges, as in 0,2-3");
        tests = us_arena_format(&call->texts, "%s%s%s%scpu >= %lu && cpu <= %lu", tests,
                                *tests ? " || " : "", filter ? filter : "", filter ? " && " : "",
                                first, last);
        if (!*end)
            break;
    }
    call->input.selection.condition = tests;
    return tests ? CLI_DONE : fail_memory();
}

static int read_input_flags(struct cli_call *call)
{
    uint64_t jobs = 0;
    if (!cli_flag_number(call, "jobs", 1, US_MAX_JOBS, &jobs))
        return CLI_USAGE;
    bool quiet = cli_flag(call, "quiet"), out_of_memory = false;
    call->input = (struct cli_input){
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
                     .filter = {.pids = joined_flag(call, "pid", &out_of_memory),
                                .tids = joined_flag(call, "tid", &out_of_memory),
                                .comms = joined_flag(call, "comms", &out_of_memory),
                                .events = joined_flag(call, "event", &out_of_memory)},
                     .jobs = (unsigned)jobs,
                     .no_inline = cli_flag(call, "no-inline"),
                     .no_demangle = cli_flag(call, "no-demangle"),
                     .interpreter_frames = cli_flag(call, "interpreter-frames"),
                     .stitch = cli_flag(call, "stitch")},
    };
    const char *cpus =
        call->command->runs_program ? NULL : joined_flag(call, "cpu", &out_of_memory);
    if (out_of_memory || !gather_paths(call))
        return fail_memory();
    return cpus ? select_cpus(call, cpus) : CLI_DONE;
}

static bool is_number(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

/* pgrep and pidof part their ids with newlines and spaces, which a shell may turn into words. */
static const char *take_ids(struct cli_call *call, const char *first, int argc, char **argv)
{
    size_t size = strlen(first) + 1;
    int end = optind;
    for (; end < argc && is_number(argv[end]); end++)
        size += strlen(argv[end]) + 1;
    char *ids = us_arena_alloc(&call->texts, size), *out = ids;
    if (!ids)
        return NULL;
    for (const char *at = first; *(at += strspn(at, " \t\r\n"));) {
        size_t length = strcspn(at, " \t\r\n");
        if (out > ids && out[-1] != ',' && *at != ',')
            *out++ = ',';
        out = mempcpy(out, at, length);
        at += length;
    }
    while (optind < end)
        out = stpcpy(stpcpy(out, ","), argv[optind++]);
    return ids;
}

/* Where the word may also be a program to run, a value is a quantity or "signal". */
static bool is_value(const struct cli_call *call, const char *word)
{
    if (!call->command->runs_program)
        return *word != '-';
    return isdigit((unsigned char)word[*word == '.']) ||
           (strcspn(word, ",") == strlen("signal") && !strncmp(word, "signal", strlen("signal")));
}

/* Null when memory runs out. */
static const char *take_value(struct cli_call *call, const struct cli_option *option, int argc,
                              char **argv)
{
    if (optarg && (strcmp(option->name, "pid") == 0 || strcmp(option->name, "tid") == 0))
        return take_ids(call, optarg, argc, argv);
    bool takes_word = option->argument && option->argument[0] == '[' && option->argument[1] != '=';
    if (!optarg && takes_word && optind < argc && is_value(call, argv[optind]))
        return argv[optind++];
    return optarg ? optarg : "";
}

int cli_parse(struct cli_call *call, int argc, char **argv, bool *wants_help)
{
    const struct cli_command *command = call->command;
    struct grammar grammar = {0};
    snprintf(grammar.shorts, sizeof grammar.shorts, command->runs_program ? "+:" : ":");
    add_options(&grammar, command->options);
    add_options(&grammar, command->reads ? cli_input_options : NULL);
    add_options(&grammar, command->reads ? cli_filter_options : NULL);
    add_options(&grammar, help_option);

    US_VEC(struct cli_flag) flags = {0};
    for (int code; (code = getopt_long(argc, argv, grammar.shorts, grammar.longs, NULL)) != -1;) {
        const struct cli_option *option = option_for(&grammar, code);
        if (!option)
            return refuse(call, &grammar, code, argv[optind - 1]);
        const char *value = take_value(call, option, argc, argv);
        if (!value || !us_vec_push(&flags, (struct cli_flag){option->name, value}))
            return fail_memory();
        call->flags = flags.items;
        call->flag_count = flags.count;
    }
    call->operands = argv + optind;
    call->operand_count = (size_t)(argc - optind);
    *wants_help = cli_flag(call, "help");
    if (*wants_help)
        return CLI_DONE;
    if (call->operand_count && !command->operands && !command->reads)
        return cli_usage_error(call, "'%s' is not expected here", call->operands[0]);
    return command->reads ? read_input_flags(call) : CLI_DONE;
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
