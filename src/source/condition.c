#include "source/condition.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum { LESS = 1, EQUAL = 2, GREATER = 4, SHARES_BITS = 8, MATCHES = 16, TEXT_SIZE = 4096 };

struct us_test {
    const char *name;
    size_t name_length;
    unsigned accepts; /* the outcomes above */
    char *text;
    uint64_t number;
    bool is_number, is_negative;
    bool ends_alternative;
};

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " \t");
}

static const char *take_operator(const char *at, struct us_test *test)
{
    static const struct {
        const char *sign;
        unsigned accepts;
    } operators[] = {{"==", EQUAL},           {"!=", LESS | GREATER}, {"<=", LESS | EQUAL},
                     {">=", GREATER | EQUAL}, {"=", EQUAL},           {"<", LESS},
                     {">", GREATER},          {"&", SHARES_BITS},     {"~", MATCHES}};
    for (size_t i = 0; i < US_COUNT_OF(operators); i++)
        if (strncmp(at, operators[i].sign, strlen(operators[i].sign)) == 0) {
            test->accepts = operators[i].accepts;
            return skip_spaces(at + strlen(operators[i].sign));
        }
    return NULL;
}

/* Null when there is no value. Leaves the text null when memory runs out. */
static const char *take_value(const char *at, struct us_test *test)
{
    bool quoted = *at == '"' || *at == '\'';
    const char *end = quoted ? strchr(at + 1, *at) : at + strcspn(at, " \t&|()");
    if (!end || end == at)
        return NULL;
    test->text = strndup(at + quoted, (size_t)(end - at) - quoted);
    char *rest;
    errno = 0;
    test->is_negative = *at == '-';
    test->number = test->is_negative ? (uint64_t)strtoll(at, &rest, 0) : strtoull(at, &rest, 0);
    test->is_number = rest == end && !errno;
    return skip_spaces(end + quoted);
}

bool us_condition_parse(struct us_condition *condition, const char *text, struct us_error *error)
{
    for (const char *at = text;; at += 2) {
        if (!us_vec_push(&condition->tests, (struct us_test){.name = skip_spaces(at)}))
            return us_fail_memory(error);
        struct us_test *test = &condition->tests.items[condition->tests.count - 1];
        test->name_length = strspn(test->name, NAME_LETTERS);
        at = take_operator(skip_spaces(test->name + test->name_length), test);
        at = at && test->name_length ? take_value(at, test) : NULL;
        if (!at || (*at && strncmp(at, "&&", 2) != 0 && strncmp(at, "||", 2) != 0))
            return us_fail(error, US_ERROR_USAGE,
                           "'%s' is not a filter: compare fields with == != < <= > >= & or ~, and "
                           "join with && or ||, as in 'fd == 1 && count > 100'",
                           text);
        if (!test->text)
            return us_fail_memory(error);
        test->ends_alternative = *at != '&';
        if (!*at)
            return true;
    }
}

static bool suits(const struct us_test *test, const struct us_event_field *field)
{
    if (field->kind == US_VALUE_TEXT)
        return test->accepts != SHARES_BITS;
    return field->kind != US_VALUE_ARRAY && test->is_number && test->accepts != MATCHES;
}

bool us_condition_check(const struct us_condition *condition, const struct us_recording *recording,
                        struct us_error *error)
{
    for (size_t i = 0; i < condition->tests.count; i++) {
        const struct us_test *test = &condition->tests.items[i];
        if (!us_recording_check_field(recording, test->name, test->name_length, error))
            return false;
        for (size_t k = 0; k < recording->events.count; k++) {
            const struct us_event *event = recording->events.items[k];
            const struct us_event_field *field =
                us_event_field(event, test->name, test->name_length);
            if (field && !suits(test, field))
                return us_fail(error, US_ERROR_USAGE,
                               "the field %s of %s is %s, and cannot be compared so with '%s'",
                               field->name, event->name,
                               field->kind == US_VALUE_TEXT    ? "text"
                               : field->kind == US_VALUE_ARRAY ? "an array"
                                                               : "a number",
                               test->text);
        }
    }
    return true;
}

static unsigned compare_numbers(const struct us_test *test, uint64_t number, bool is_negative)
{
    unsigned bits = number & test->number ? SHARES_BITS : 0;
    if (is_negative != (test->is_negative && test->number))
        return bits | (is_negative ? LESS : GREATER);
    return bits | (number < test->number ? LESS : number > test->number ? GREATER : EQUAL);
}

static unsigned compare_texts(const struct us_test *test, struct us_bytes bytes)
{
    char text[TEXT_SIZE];
    snprintf(text, sizeof text, "%.*s", (int)bytes.size,
             bytes.size ? (const char *)bytes.data : "");
    if (test->accepts == MATCHES)
        return fnmatch(test->text, text, 0) == 0 ? MATCHES : 0;
    int order = strcmp(text, test->text);
    return order < 0 ? LESS : order > 0 ? GREATER : EQUAL;
}

static bool passes(const struct us_test *test, const struct us_event *event,
                   const struct us_sample_fields *sample)
{
    const struct us_event_field *field = us_event_field(event, test->name, test->name_length);
    struct us_field_value value;
    if (!field || !us_field_read(event, field, sample, &value))
        return false;
    bool is_negative = field->kind == US_VALUE_NUMBER && field->is_signed && value.number >> 63;
    return test->accepts &
           (field->kind == US_VALUE_TEXT ? compare_texts(test, value.bytes)
                                         : compare_numbers(test, value.number, is_negative));
}

bool us_condition_holds(const struct us_condition *condition, const struct us_event *event,
                        const struct us_sample_fields *sample)
{
    bool all = true;
    for (size_t i = 0; i < condition->tests.count; i++) {
        const struct us_test *test = &condition->tests.items[i];
        all = all && passes(test, event, sample);
        if (test->ends_alternative && all)
            return true;
        all |= test->ends_alternative;
    }
    return !condition->tests.count;
}

void us_condition_free(struct us_condition *condition)
{
    for (size_t i = 0; i < condition->tests.count; i++)
        free(condition->tests.items[i].text);
    us_vec_free(&condition->tests);
}
