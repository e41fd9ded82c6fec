#include "output/flame/problems.h"

#include "analysis/calltree.h"
#include "output/escape.h"
#include "output/text/advice.h"
#include "output/text/check.h"

#include <inttypes.h>

enum { MOST_PROBLEMS = 100 };

static bool put_check(struct us_sink *sink, const struct us_audit *audit)
{
    struct us_sink text;
    us_sink_open_memory(&text);
    us_write_check(audit, &text);
    us_put_char(&text, '\0');
    bool written = !text.system_error;
    if (written)
        us_put_script_json(sink, text.buffer);
    us_sink_discard(&text);
    return written;
}

static void put_problem(struct us_sink *sink, const struct us_audit *audit,
                        const struct us_problem *problem, size_t side)
{
    char root[US_LABEL_SIZE], advice[US_ADVICE_SIZE];
    us_put_format(sink,
                  "{\"recording\":%zu,\"samples\":%" PRIu64 ",\"reason\":\"%s\",\"root\":", side,
                  problem->samples, us_end_name(problem->end));
    us_put_script_json(sink, us_broken_label(problem->end, root));
    us_put(sink, ",\"binary\":");
    us_put_script_json(sink, problem->binary ? problem->binary->name : NULL);
    us_put(sink, ",\"advice\":");
    us_put_script_json(sink, us_advice(audit, problem, advice));
    us_put_char(sink, '}');
}

bool us_put_page_problems(struct us_sink *sink, const struct us_audit *audits, size_t count)
{
    us_put(sink, "\"checks\":[");
    for (size_t side = 0; side < count; side++) {
        us_put(sink, side ? "," : "");
        if (!put_check(sink, &audits[side]))
            return false;
    }
    us_put(sink, "],\n\"problems\":[");
    const char *separator = "";
    for (size_t side = 0; side < count; side++) {
        const struct us_audit *audit = &audits[side];
        for (size_t i = 0; i < audit->problems.count && i < MOST_PROBLEMS; i++) {
            if (audit->problems.items[i].names_only ||
                !us_end_is_broken(audit->problems.items[i].end))
                continue;
            us_put(sink, separator);
            put_problem(sink, audit, &audit->problems.items[i], side);
            separator = ",";
        }
    }
    us_put(sink, "],\n");
    return true;
}
