#include <unspool/record.h>

#include "session/record.h"
#include "unwind/public.h"

#include <string.h>

static bool ask_caller(void *context)
{
    const struct unspool_record_options *options = context;
    return !options->keep_going || options->keep_going(options->context);
}

static void publish_result(const struct us_record_status *status, struct unspool_record_result *to)
{
    struct unspool_record_result result = {
        .size = to->size,
        .samples = status->session.samples,
        .whole = status->session.ends[US_END_ROOT],
        .lost = status->session.lost,
        .bytes = status->bytes,
        .wait_status = status->session.wait_status,
    };
    memcpy(to, &result, result.size < sizeof result ? result.size : sizeof result);
}

enum unspool_status unspool_record(const struct unspool_record_options *options,
                                   struct unspool_record_result *result,
                                   struct unspool_error *error)
{
    struct us_error failure;
    struct us_record_status status = {0};
    struct unspool_record_options given;
    bool ok = us_read_options(&given, sizeof given, options, &failure);
    if (ok) {
        struct us_record_options record = {
            .session = {.live = {.pids = given.pids,
                                 .events = given.events,
                                 .frequency = given.frequency,
                                 .warnings = {given.warn, given.context}},
                        .command = given.command,
                        .keep_going = ask_caller,
                        .context = &given},
            .output = given.output,
        };
        ok = us_record(&record, &status, &failure);
    }
    if (result)
        publish_result(&status, result);
    return ok ? UNSPOOL_OK : us_publish_error(&failure, error);
}
