#include "cli/arguments.h"
#include "cli/heap.h"
#include "cli/help.h"
#include "cli/signals.h"

#include <stdio.h>

#define CLI_COMMAND(name) extern const struct cli_command cli_##name##_command;
#include "cli/commands.inc"
#undef CLI_COMMAND

static const struct cli_command *const commands[] = {
#define CLI_COMMAND(name) &cli_##name##_command,
#include "cli/commands.inc"
    NULL,
};

static const struct cli_command *find_command(const char *name)
{
    for (const struct cli_command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    return NULL;
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static int run(int argc, char **argv)
{
    if (argc < 2) {
        cli_print_overview(stderr, commands);
        return CLI_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("unspool " UNSPOOL_VERSION_TEXT);
        return CLI_DONE;
    }
    bool help = is_help(argv[1]);
    if (help && argc == 2) {
        cli_print_overview(stdout, commands);
        return CLI_DONE;
    }
    struct cli_call call = {.command = find_command(argv[1 + help])};
    if (!call.command) {
        cli_note("there is no command '%s'; see `unspool --help`", argv[1 + help]);
        return CLI_USAGE;
    }
    int status = help ? CLI_DONE : cli_parse(&call, argc - 1, argv + 1, &help);
    if (status == CLI_DONE && help) {
        cli_print_help(call.command);
    } else if (status == CLI_DONE) {
        if (call.command->reads)
            cli_prepare_heap();
        cli_handle_signals(call.command);
        status = call.command->run(&call);
    }
    free(call.flags);
    us_arena_free(&call.texts);
    return status;
}

int main(int argc, char **argv)
{
    int status = run(argc, argv);
    if (fflush(stdout) != 0 && status == CLI_DONE) {
        struct us_error error;
        us_fail_errno(&error, "cannot write standard output");
        status = cli_fail(&error);
    }
    return status;
}
