#include "output/text/check.h"

#include "output/escape.h"
#include "output/text/advice.h"
#include "output/text/runtime_gaps.h"
#include "output/units.h"

#include <inttypes.h>

enum { PROBLEMS_SHOWN = 20, NAMELESS_SHOWN = 5, ADVICE_WIDTH = 72 };

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void put_paragraph(struct us_sink *sink, const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        const char *space = length > ADVICE_WIDTH ? memrchr(text, ' ', ADVICE_WIDTH) : NULL;
        if (space)
            length = (size_t)(space - text);
        us_put_format(sink, "        %.*s\n", (int)length, text);
        text += length + (space != NULL);
    }
}

static void put_problems(const struct us_audit *audit, struct us_sink *sink, uint64_t stacks)
{
    size_t shown = audit->problems.count < PROBLEMS_SHOWN ? audit->problems.count : PROBLEMS_SHOWN;
    for (size_t i = 0; i < shown; i++) {
        const struct us_problem *problem = &audit->problems.items[i];
        us_put_format(sink, "\n%5.1f%%  %s, %" PRIu64 " sample%s",
                      percent(problem->samples, stacks), us_end_name(problem->end),
                      problem->samples, problem->samples == 1 ? "" : "s");
        if (problem->binary) {
            us_put(sink, problem->names_only ? ", without names in " : ", in ");
            us_put_text(sink, problem->binary->name);
        }
        us_put_char(sink, '\n');
        char buffer[US_ADVICE_SIZE];
        put_paragraph(sink, us_advice(audit, problem, buffer));
    }
    if (shown < audit->problems.count)
        us_put_format(sink, "\n%zu smaller groups are listed by --json.\n",
                      audit->problems.count - shown);
}

static void put_gaps(const struct us_audit *audit, struct us_sink *sink, uint64_t stacks)
{
    if (audit->inferred)
        us_put_format(sink,
                      "%" PRIu64 " stacks (%.1f%%) skip a caller, which is inferred from the call "
                      "to it.\n",
                      audit->inferred, percent(audit->inferred, stacks));
    if (audit->with_gaps)
        us_put_format(sink,
                      "%" PRIu64 " stacks (%.1f%%) skip a caller that nothing names: views show "
                      "[missing caller].\n",
                      audit->with_gaps, percent(audit->with_gaps, stacks));
    if (audit->broken_with_gaps)
        us_put_format(sink, "%" PRIu64 " of the stacks that stop early skip a caller too.\n",
                      audit->broken_with_gaps);
    if (audit->gaps_in_generated_code)
        us_put(sink, "Generated code keeps no frame pointer. For Java, use "
                     "-XX:+PreserveFramePointer.\n");
    if (audit->inferred + audit->with_gaps > audit->gaps_in_generated_code)
        us_put(sink, "Frame-pointer chains pass over such callers. `unspool record`, without -g, "
                     "finds them.\n");
}

static const char *name_of(const struct us_nameless_binary *binary)
{
    return binary->mapping ? binary->mapping->name : "[unknown]";
}

static void put_nameless(const struct us_audit *audit, struct us_sink *sink)
{
    const struct us_nameless *nameless = &audit->nameless;
    uint64_t all = audit->totals.samples;
    if (nameless->samples)
        us_put_format(
            sink, "\n%" PRIu64 " of %" PRIu64 " samples are in functions without names (%.1f%%).\n",
            nameless->samples, all, percent(nameless->samples, all));
    for (size_t i = 0; i < nameless->binaries.count && i < NAMELESS_SHOWN; i++) {
        const struct us_nameless_binary *binary = &nameless->binaries.items[i];
        us_put_format(sink, "\n%5.1f%%  ", percent(binary->samples, all));
        us_put_text(sink, name_of(binary));
        us_put_char(sink, '\n');
        put_paragraph(sink, us_advice_on_names(binary));
    }
    if (nameless->binaries.count > NAMELESS_SHOWN)
        us_put_format(sink, "\n%zu more binaries are listed by --json.\n",
                      nameless->binaries.count - NAMELESS_SHOWN);
}

static void put_nameless_json(const struct us_nameless *nameless, struct us_sink *sink)
{
    us_put_format(sink, "\"unnamed\":%" PRIu64 ",\"unnamed_in\":[", nameless->samples);
    for (size_t i = 0; i < nameless->binaries.count; i++) {
        const struct us_nameless_binary *binary = &nameless->binaries.items[i];
        us_put(sink, i ? ",{\"dso\":" : "{\"dso\":");
        us_put_json(sink, name_of(binary));
        us_put_format(sink, ",\"samples\":%" PRIu64 ",\"advice\":", binary->samples);
        us_put_json(sink, us_advice_on_names(binary));
        us_put_char(sink, '}');
    }
    us_put(sink, "],");
}

static uint64_t samples_in(const struct us_runtime_gaps *gaps, enum us_language language)
{
    uint64_t sum = 0;
    for (int gap = 0; gap < US_GAP_COUNT; gap++)
        sum += gaps->samples[language][gap];
    return sum;
}

static void put_runtime_gaps(const struct us_runtime_gaps *gaps, enum us_language language,
                             struct us_sink *sink)
{
    const uint64_t *samples = gaps->samples[language];
    uint64_t all = samples_in(gaps, language);
    uint64_t named = samples[US_GAP_NONE] + samples[US_GAP_NO_LEAF_LINES];
    if (all)
        us_put_format(
            sink, "\n%" PRIu64 " of %" PRIu64 " samples that ran %s have its frames (%.1f%%).\n",
            named, all, us_language_title(language), percent(named, all));
    for (enum us_gap gap = US_GAP_NONE + 1; gap < US_GAP_COUNT; gap++) {
        if (!samples[gap])
            continue;
        us_put_format(sink, "\n%5.1f%%  %s, %" PRIu64 " sample%s\n", percent(samples[gap], all),
                      us_gap_name(gap), samples[gap], samples[gap] == 1 ? "" : "s");
        put_paragraph(sink, us_gap_advice(language, gap));
    }
}

static void put_runtime_gaps_json(const struct us_runtime_gaps *gaps, struct us_sink *sink)
{
    const char *before_language = "";
    us_put(sink, ",\"runtimes\":[");
    for (enum us_language language = 0; language < US_LANGUAGE_COUNT; language++) {
        if (!samples_in(gaps, language))
            continue;
        us_put_format(sink, "%s{\"language\":\"%s\",\"samples\":%" PRIu64 ",\"gaps\":[",
                      before_language, us_language_name(language), samples_in(gaps, language));
        const char *before_gap = "";
        for (enum us_gap gap = US_GAP_NONE + 1; gap < US_GAP_COUNT; gap++) {
            if (!gaps->samples[language][gap])
                continue;
            us_put_format(sink, "%s{\"gap\":\"%s\",\"samples\":%" PRIu64 ",\"advice\":", before_gap,
                          us_gap_name(gap), gaps->samples[language][gap]);
            us_put_json(sink, us_gap_advice(language, gap));
            us_put_char(sink, '}');
            before_gap = ",";
        }
        us_put(sink, "]}");
        before_language = ",";
    }
    us_put_char(sink, ']');
}

void us_write_check(const struct us_audit *audit, struct us_sink *sink)
{
    const struct us_totals *totals = &audit->totals;
    uint64_t kernel_only = totals->ends[US_END_KERNEL_THREAD];
    uint64_t stacks = totals->samples - kernel_only;
    us_put_format(sink, "%" PRIu64 " of %" PRIu64 " stacks are whole (%.1f%%).\n",
                  us_audit_whole(audit), stacks, percent(us_audit_whole(audit), stacks));
    if (kernel_only)
        us_put_format(sink,
                      "%" PRIu64 " more samples are of kernel threads, which have no user stack.\n",
                      kernel_only);
    if (audit->lost)
        us_put_format(sink,
                      "The recorder lost %" PRIu64 " records. Use a larger buffer (-m) or a lower "
                      "rate (-F).\n",
                      audit->lost);
    char pause[US_NUMBER_SIZE];
    if (audit->throttled_time)
        us_put_format(sink, "The kernel throttled sampling for %s. Use a lower rate (-F).\n",
                      us_format_cost(pause, (double)audit->throttled_time, true));
    if (audit->cut_short)
        us_put(sink, "The recording is cut short, so its last samples are missing.\n");
    put_gaps(audit, sink, stacks);
    put_problems(audit, sink, stacks);
    put_nameless(audit, sink);
    for (enum us_language language = 0; language < US_LANGUAGE_COUNT; language++)
        put_runtime_gaps(&audit->runtime_gaps, language, sink);
}

static void put_problem_json(const struct us_audit *audit, const struct us_problem *problem,
                             struct us_sink *sink)
{
    us_put_format(sink, "{\"end\":\"%s\",\"samples\":%" PRIu64, us_end_name(problem->end),
                  problem->samples);
    if (problem->binary) {
        us_put(sink, ",\"dso\":");
        us_put_json(sink, problem->binary->name);
    }
    if (problem->names_only)
        us_put(sink, ",\"names_only\":true");
    char buffer[US_ADVICE_SIZE];
    us_put(sink, ",\"advice\":");
    us_put_json(sink, us_advice(audit, problem, buffer));
    us_put_char(sink, '}');
}

void us_write_check_json(const struct us_audit *audit, struct us_sink *sink)
{
    us_put_format(sink,
                  "{\"schema\":1,\"samples\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"whole\":%" PRIu64
                  ",\"inferred\":%" PRIu64 ",\"with_gaps\":%" PRIu64 ",\"caller_missing\":%" PRIu64
                  ",\"ends\":{",
                  audit->totals.samples, audit->lost, us_audit_whole(audit), audit->inferred,
                  audit->with_gaps, audit->caller_missing);
    for (int end = 0; end < US_END_COUNT; end++)
        us_put_format(sink, "%s\"%s\":%" PRIu64, end ? "," : "", us_end_name((enum us_end)end),
                      audit->totals.ends[end]);
    us_put(sink, "},");
    put_nameless_json(&audit->nameless, sink);
    us_put(sink, "\"problems\":[");
    for (size_t i = 0; i < audit->problems.count; i++) {
        if (i)
            us_put_char(sink, ',');
        put_problem_json(audit, &audit->problems.items[i], sink);
    }
    us_put_char(sink, ']');
    put_runtime_gaps_json(&audit->runtime_gaps, sink);
    us_put(sink, "}\n");
}
