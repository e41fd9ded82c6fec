#include "session/agent.h"
#include "cli/record/flags.h"
#include "cli/record/quantity.h"
#include "cli/record/stop.h"
#include "output/units.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

static const struct cli_option options[] = {
    {"push", 0, "URL", "the profile store, such as http://localhost:4318"},
    {"protocol", 0, "NAME", "otlp (the default), otlp-1.9 or pyroscope"},
    {"interval", 0, "TIME", "how much each profile covers (default 15s)"},
    {"label", 0, "KEY=VALUE", "add a label to every profile; may be repeated"},
    {"headers", 0, "FILE", "HTTP headers such as credentials, one `Name: value` a line"},
    {"ca-file", 0, "FILE", "certificates to trust"},
    {"spool", 0, "DIR", "where profiles wait (default: under ~/.local/state/unspool)"},
    {"spool-size", 0, "SIZE", "how much may wait before the oldest is dropped (default 100M)"},
    {"max-request-size", 0, "SIZE", "split a profile that is larger (default 4M)"},
    {"freq", 'F', "HZ", "samples a second (default 19), or max"},
    CLI_SAMPLING_OPTIONS,
    {"no-inherit", 'i', NULL, "leave out descendants and new threads"},
    {"quiet", 'q', NULL, "no warnings and no summary"},
    {0},
};

static bool read_protocol(const struct cli_call *call, enum us_protocol *protocol)
{
    const char *name = cli_flag(call, "protocol");
    for (*protocol = 0; *protocol < US_PROTOCOL_COUNT; ++*protocol)
        if (!name || !strcmp(name, us_protocol_name(*protocol)))
            return true;
    cli_usage_error(call, "--protocol takes otlp, otlp-1.9 or pyroscope, not '%s'", name);
    return false;
}

static int fail_memory(void)
{
    cli_note("out of memory");
    return CLI_FAILED;
}

static int read_labels(const struct cli_call *call, struct us_arena *arena,
                       struct us_agent_options *agent)
{
    struct us_attribute *labels = us_arena_alloc(arena, call->flag_count * sizeof *labels);
    if (!labels)
        return fail_memory();
    agent->attributes = labels;
    for (size_t i = 0; i < call->flag_count; i++) {
        const char *label = call->flags[i].value;
        size_t length = strcspn(label, "=");
        if (strcmp(call->flags[i].name, "label") != 0)
            continue;
        if (!length || !label[length] || !label[length + 1])
            return cli_usage_error(call, "--label takes KEY=VALUE, not '%s'", label);
        const char *key = us_arena_string(arena, label, length);
        if (!key)
            return fail_memory();
        labels[agent->attribute_count++] = (struct us_attribute){key, label + length + 1};
    }
    return CLI_DONE;
}

/* The second wins. Neither is left for a command that we run. */
static int take_headers_from_environment(struct us_arena *arena, struct us_push_options *push)
{
    static const char *const names[] = {"OTEL_EXPORTER_OTLP_HEADERS",
                                        "OTEL_EXPORTER_OTLP_PROFILES_HEADERS"};
    for (size_t i = 0; i < US_COUNT_OF(names); i++) {
        const char *list = getenv(names[i]);
        if (list && *list && !(push->header_list = us_arena_string(arena, list, strlen(list))))
            return fail_memory();
        unsetenv(names[i]);
    }
    return CLI_DONE;
}

/* One for each store, so that what was meant for one never goes to another. */
static int find_spool(const struct cli_call *call, char path[PATH_MAX],
                      struct us_push_options *push)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    bool has_state = state && *state == '/';
    if ((push->spool = cli_flag(call, "spool")))
        return CLI_DONE;
    if (!has_state && !(home && *home))
        return cli_usage_error(call, "there is no $HOME for the spool; give --spool DIR");
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a, which must not change */
    for (const char *at = push->url; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    snprintf(path, PATH_MAX, "%s%s/unspool/spool-%016" PRIx64, has_state ? state : home,
             has_state ? "" : "/.local/state", hash);
    push->spool = path;
    return CLI_DONE;
}

static int read_flags(const struct cli_call *call, struct us_arena *arena, char spool[PATH_MAX],
                      struct us_agent_options *agent)
{
    struct us_push_options *push = &agent->push;
    *push = (struct us_push_options){.url = cli_flag(call, "push"),
                                     .header_file = cli_flag(call, "headers"),
                                     .ca_file = cli_flag(call, "ca-file"),
                                     .warnings = cli_warnings(cli_flag(call, "quiet"))};
    if (!push->url)
        return cli_usage_error(call, "say where the profiles go, with --push URL");
    if (!read_protocol(call, &push->protocol) ||
        !cli_flag_time(call, "interval", &agent->interval) ||
        !cli_flag_size(call, "spool-size", &push->spool_bytes) ||
        !cli_flag_size(call, "max-request-size", &push->request_bytes))
        return CLI_USAGE;
    int status = read_labels(call, arena, agent);
    status = status ? status : take_headers_from_environment(arena, push);
    status = status ? status : find_spool(call, spool, push);
    return status ? status : cli_read_sampling_flags(call, arena, &agent->session);
}

static bool keep_going(void *context)
{
    (void)context;
    return !cli_told_to_stop();
}

static void summarize(const struct us_agent_status *status, const char *spool)
{
    const struct us_push_status *push = &status->push;
    char taken[US_NUMBER_SIZE], sent[US_NUMBER_SIZE], requests[US_NUMBER_SIZE],
        bytes[US_NUMBER_SIZE];
    cli_note("took %s samples; sent %s in %s requests of %s bytes in all",
             us_format_count(taken, status->samples), us_format_count(sent, push->sent),
             us_format_count(requests, push->requests), us_format_count(bytes, push->bytes));
    if (push->spooled)
        cli_note("%s samples wait in %s for the next start", us_format_count(sent, push->spooled),
                 spool);
}

static int profile(struct us_agent_options *agent, bool quiet)
{
    struct us_agent_status status;
    struct us_error error;
    agent->session.keep_going = keep_going;
    cli_catch_stop_signals();
    if (!us_run_agent(agent, &status, &error))
        return cli_fail(&error);
    if (!quiet)
        summarize(&status, agent->push.spool);
    char count[US_NUMBER_SIZE];
    if (status.push.dropped)
        cli_note("%s samples were dropped", us_format_count(count, status.push.dropped));
    if (status.push.partly_refused)
        cli_note("the store refused part of %s requests",
                 us_format_count(count, status.push.partly_refused));
    int commands = cli_status_of_command(status.session.wait_status);
    return !commands && (status.push.dropped || status.push.partly_refused) ? CLI_FAILED : commands;
}

static int run(const struct cli_call *call)
{
    struct us_arena arena = {0};
    struct us_agent_options agent = {0};
    char spool[PATH_MAX];
    int status = read_flags(call, &arena, spool, &agent);
    if (status == CLI_DONE)
        status = profile(&agent, cli_flag(call, "quiet"));
    us_arena_free(&arena);
    return status;
}

const struct cli_command cli_agent_command = {
    .name = "agent",
    .summary = "Sample without end, and send each interval to a profile store",
    .operands = "[--] [COMMAND...]",
    .example = "  sudo unspool agent -a --push http://localhost:4318 --label region=north\n"
               "  unspool agent -p 1234 --protocol pyroscope --push http://localhost:4040\n",
    .options = options,
    .runs_program = true,
    .run = run,
};
