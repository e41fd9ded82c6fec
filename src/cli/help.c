#include "cli/help.h"

#include "cli/arguments.h"

enum { OPTION_WIDTH = 28 };

void cli_print_overview(FILE *out, const struct cli_command *const *commands)
{
    fputs("Usage: unspool COMMAND [options]\n\n"
          "Records and reads Linux perf.data, and recovers the call stack of every sample.\n\n"
          "Commands:\n",
          out);
    for (; *commands; commands++)
        fprintf(out, "  %-10s%s\n", (*commands)->name, (*commands)->summary);
    fputs("\nExample:\n"
          "  unspool record -- ./app\n"
          "  unspool flame\n\n"
          "`unspool COMMAND --help` lists a command's options; `unspool --version` gives the "
          "version.\n",
          out);
}

static void print_options(const char *title, const struct cli_option *option)
{
    if (!option || !option->name)
        return;
    printf("\n%s:\n", title);
    for (; option->name; option++) {
        if (!option->help)
            continue;
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf("--%s", option->name);
        if (option->argument)
            width += printf(option->argument[1] == '=' ? "%s" : " %s", option->argument);
        printf("%*s  %s\n", width < OPTION_WIDTH ? OPTION_WIDTH - width : 0, "", option->help);
    }
}

void cli_print_help(const struct cli_command *command)
{
    printf("Usage: unspool %s [options]%s%s\n\n%s\n", command->name,
           command->operands || command->reads ? " " : "",
           command->operands ? command->operands
           : command->reads  ? "[FILE...]"
                             : "",
           command->summary);
    print_options("Options", command->options);
    print_options("Reading", command->reads ? cli_input_options : NULL);
    print_options("Choosing samples",
                  command->reads && !command->reads_all ? cli_filter_options : NULL);
    printf("\nExample:\n%s", command->example);
}
