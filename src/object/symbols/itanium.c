/* A parser that copies its input. Substitutions ("S3_") number the earlier parts of a name, those
 * that are dropped included, so each is replaced with the text that it stands for. */
#include "object/symbols/itanium.h"

#include "base/error.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 256, MAX_PARTS = 1024, TEXT_SIZE = 1 << 16 };

/* What a substitution can repeat. A name is kept without the "N" and "E" around it. */
struct part {
    uint32_t start, length; /* in `saved` */
    bool is_name;
};

struct parser {
    const char *at;
    bool failed;
    unsigned depth;
    size_t length, saved_length, part_count;
    struct part parts[MAX_PARTS];
    char text[TEXT_SIZE], saved[4 * TEXT_SIZE];
};

static void type(struct parser *parser);
static void expression(struct parser *parser);
static void encoding(struct parser *parser, bool parameters);
static void name(struct parser *parser, bool is_type);
static void argument(struct parser *parser);

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool is_among(char character, const char *set)
{
    return character && strchr(set, character);
}

static void fail(struct parser *parser)
{
    parser->failed = true;
    parser->at = "";
}

static void put(struct parser *parser, const char *text, size_t length)
{
    if (length >= sizeof parser->text - parser->length) {
        fail(parser);
        return;
    }
    memcpy(parser->text + parser->length, text, length);
    parser->length += length;
}

static void copy(struct parser *parser, size_t length)
{
    const char *text = parser->at;
    if (strnlen(text, length) < length) {
        fail(parser);
        return;
    }
    parser->at += length;
    put(parser, text, length);
}

static bool sees(const struct parser *parser, const char *text)
{
    return strncmp(parser->at, text, strlen(text)) == 0;
}

static bool skips(struct parser *parser, const char *text)
{
    bool seen = sees(parser, text);
    parser->at += seen ? strlen(text) : 0;
    return seen;
}

static bool takes(struct parser *parser, const char *text)
{
    bool seen = sees(parser, text);
    if (seen)
        copy(parser, strlen(text));
    return seen;
}

static void expect(struct parser *parser, const char *text)
{
    if (!takes(parser, text))
        fail(parser);
}

static void copy_span(struct parser *parser, const char *set)
{
    copy(parser, strspn(parser->at, set));
}

static void number(struct parser *parser)
{
    copy_span(parser, "0123456789");
}

/* Runs a rule of the grammar, unless they nest too deeply. */
static void descend(struct parser *parser, void (*rule)(struct parser *))
{
    if (++parser->depth > MAX_DEPTH || !*parser->at)
        fail(parser);
    else
        rule(parser);
    parser->depth--;
}

static void until(struct parser *parser, void (*rule)(struct parser *), const char *end)
{
    while (!parser->failed && !takes(parser, end))
        descend(parser, rule);
}

static void drop(struct parser *parser, void (*rule)(struct parser *))
{
    size_t length = parser->length;
    descend(parser, rule);
    parser->length = length;
}

/* Numbers what was written from `start` on. */
static void remember(struct parser *parser, size_t start, bool is_name)
{
    size_t length = parser->length - start;
    if (parser->part_count == MAX_PARTS || length > sizeof parser->saved - parser->saved_length) {
        fail(parser);
        return;
    }
    parser->parts[parser->part_count++] =
        (struct part){(uint32_t)parser->saved_length, (uint32_t)length, is_name};
    memcpy(parser->saved + parser->saved_length, parser->text + start, length);
    parser->saved_length += length;
}

/* Returns whether it is a name. */
static bool substitution(struct parser *parser)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (is_among(parser->at[1], "absiod")) {
        copy(parser, 2);
        return true;
    }
    size_t index = 0;
    const char *first = ++parser->at;
    for (; is_among(*parser->at, digits) && index < MAX_PARTS; parser->at++)
        index = index * 36 + (size_t)(strchr(digits, *parser->at) - digits);
    index += parser->at != first;
    if (!skips(parser, "_") || index >= parser->part_count) {
        fail(parser);
        return false;
    }
    put(parser, parser->saved + parser->parts[index].start, parser->parts[index].length);
    return parser->parts[index].is_name;
}

static void source_name(struct parser *parser)
{
    size_t length = 0, digits = 0;
    for (; is_digit(parser->at[digits]) && length < TEXT_SIZE; digits++)
        length = length * 10 + (size_t)(parser->at[digits] - '0');
    if (length)
        copy(parser, digits + length);
    else
        fail(parser);
}

/* "TL0_1_" is a parameter of an enclosing template, which only constraints and lambdas use. */
static void template_parameter(struct parser *parser)
{
    expect(parser, "T");
    if (skips(parser, "L")) {
        parser->at += strspn(parser->at, "0123456789");
        skips(parser, "_");
    }
    number(parser);
    expect(parser, "_");
}

static bool sees_declaration(const struct parser *parser)
{
    return parser->at[0] == 'T' && is_among(parser->at[1], "ykntp");
}

static void constraint(struct parser *parser)
{
    if (skips(parser, "Q"))
        drop(parser, expression);
}

static void declaration(struct parser *parser)
{
    if (skips(parser, "Tk")) {
        name(parser, false);
    } else if (skips(parser, "Tn")) {
        descend(parser, type);
    } else if (skips(parser, "Tp")) {
        descend(parser, declaration);
    } else if (skips(parser, "Tt")) {
        while (sees_declaration(parser))
            descend(parser, declaration);
        constraint(parser);
        expect(parser, "E");
    } else {
        expect(parser, "Ty");
    }
}

static void arguments(struct parser *parser)
{
    if (!takes(parser, "I"))
        return;
    while (!parser->failed && !takes(parser, "E")) {
        descend(parser, argument);
        constraint(parser);
    }
}

static void literal(struct parser *parser)
{
    expect(parser, "L");
    if (takes(parser, "_Z") || takes(parser, "Z")) {
        encoding(parser, true);
    } else {
        descend(parser, type);
        copy_span(parser, "0123456789abcdefn_");
    }
    expect(parser, "E");
}

static void argument(struct parser *parser)
{
    while (sees_declaration(parser))
        drop(parser, declaration);
    if (takes(parser, "X")) {
        descend(parser, expression);
        expect(parser, "E");
    } else if (takes(parser, "J")) {
        until(parser, argument, "E");
    } else {
        descend(parser, sees(parser, "L") ? literal : type);
    }
}

static void lambda(struct parser *parser)
{
    while (sees_declaration(parser))
        drop(parser, declaration);
    constraint(parser);
    while (!parser->failed && !takes(parser, "E")) {
        descend(parser, type);
        constraint(parser);
    }
    number(parser);
    expect(parser, "_");
}

/* One level of a qualified name. */
static void unqualified_name(struct parser *parser)
{
    /* The module that it is attached to. */
    for (size_t start = parser->length; skips(parser, "W");) {
        skips(parser, "P");
        drop(parser, source_name);
        remember(parser, start, true);
    }
    skips(parser, "F"); /* a friend that is constrained like a member */
    takes(parser, "L");
    if (is_digit(*parser->at) || takes(parser, "li")) {
        source_name(parser);
    } else if (takes(parser, "Ul")) {
        descend(parser, lambda);
    } else if (takes(parser, "Ut")) {
        number(parser);
        expect(parser, "_");
    } else if (takes(parser, "DC")) {
        until(parser, source_name, "E");
    } else if (takes(parser, "cv") || takes(parser, "CI1") || takes(parser, "CI2")) {
        descend(parser, type);
    } else {
        copy(parser, 2); /* an operator, a constructor or a destructor */
    }
    while (takes(parser, "B"))
        source_name(parser);
}

static void declared_type(struct parser *parser)
{
    copy(parser, 2);
    descend(parser, expression);
    expect(parser, "E");
}

static bool sees_declared_type(const struct parser *parser)
{
    return sees(parser, "Dt") || sees(parser, "DT");
}

/* Every prefix of a name can be repeated later; the whole of it only if it is a type. */
static void nested_name(struct parser *parser, bool is_type)
{
    skips(parser, "H"); /* an explicit object parameter */
    copy_span(parser, "rVKRO");
    size_t start = parser->length;
    while (!parser->failed && !sees(parser, "E")) {
        if (takes(parser, "St") || takes(parser, "M"))
            continue;
        if (sees(parser, "S")) {
            substitution(parser);
            continue;
        }
        descend(parser, sees(parser, "I")            ? arguments
                        : sees(parser, "T")          ? template_parameter
                        : sees_declared_type(parser) ? declared_type
                                                     : unqualified_name);
        if (is_type || !sees(parser, "E"))
            remember(parser, start, true);
    }
    expect(parser, "E");
}

static void local_name(struct parser *parser)
{
    encoding(parser, true);
    expect(parser, "E");
    if (!takes(parser, "s")) {
        if (takes(parser, "d")) {
            number(parser);
            expect(parser, "_");
        }
        name(parser, false);
    }
    if (sees(parser, "__") && is_digit(parser->at[2])) {
        copy(parser, 2);
        number(parser);
        expect(parser, "_");
    } else if (sees(parser, "_") && is_digit(parser->at[1])) {
        copy(parser, 2);
    }
}

static void name(struct parser *parser, bool is_type)
{
    size_t start = parser->length;
    if (takes(parser, "N")) {
        nested_name(parser, is_type);
        return;
    }
    if (takes(parser, "Z")) {
        descend(parser, local_name);
        if (is_type)
            remember(parser, start, false);
        return;
    }
    /* What a substitution stands for may be nested, so the result always is. */
    put(parser, "N", 1);
    bool repeated = sees(parser, "S") && !sees(parser, "St");
    if (repeated && !substitution(parser) && !sees(parser, "I")) {
        memmove(parser->text + start, parser->text + start + 1, --parser->length - start);
        return;
    }
    if (!repeated) {
        takes(parser, "St");
        descend(parser, unqualified_name);
        if (is_type || sees(parser, "I"))
            remember(parser, start + 1, true);
    }
    if (sees(parser, "I")) {
        descend(parser, arguments);
        if (is_type)
            remember(parser, start + 1, true);
    }
    put(parser, "E", 1);
}

static void function_type(struct parser *parser)
{
    if (takes(parser, "DO")) {
        descend(parser, expression);
        expect(parser, "E");
    } else if (takes(parser, "Dw")) {
        until(parser, type, "E");
    }
    takes(parser, "Do");
    takes(parser, "Dx");
    expect(parser, "F");
    takes(parser, "Y");
    while (!parser->failed && !takes(parser, "E") && !takes(parser, "RE") && !takes(parser, "OE"))
        descend(parser, type);
}

static bool sees_function_type(const struct parser *parser)
{
    return sees(parser, "F") || (sees(parser, "D") && is_among(parser->at[1], "oOwx"));
}

/* These are never repeated. */
static bool builtin_type(struct parser *parser)
{
    if (is_among(*parser->at, "vwbcahstijlmxynofdegz")) {
        copy(parser, 1);
    } else if (sees(parser, "D") && is_among(parser->at[1], "defhisuacn")) {
        copy(parser, 2);
    } else if (takes(parser, "DF") || takes(parser, "DB") || takes(parser, "DU")) {
        number(parser);
        copy(parser, 1);
    } else {
        return false;
    }
    return true;
}

static void constraining_name(struct parser *parser)
{
    name(parser, false);
}

static void compound_type(struct parser *parser)
{
    if (sees_function_type(parser)) {
        function_type(parser);
    } else if (is_among(*parser->at, "rVK")) {
        copy_span(parser, "rVK");
        descend(parser, sees_function_type(parser) ? function_type : type);
    } else if (is_among(*parser->at, "PROCG") || sees(parser, "Dp")) {
        copy(parser, sees(parser, "Dp") ? 2 : 1);
        descend(parser, type);
    } else if (takes(parser, "A") || takes(parser, "Dv")) {
        if (is_digit(*parser->at) || sees(parser, "_"))
            number(parser);
        else
            descend(parser, expression);
        expect(parser, "_");
        descend(parser, type);
    } else if (takes(parser, "M")) {
        descend(parser, type);
        descend(parser, type);
    } else if (sees_declared_type(parser)) {
        declared_type(parser);
    } else if (skips(parser, "Dk") || skips(parser, "DK")) {
        put(parser, "Da", 2);
        drop(parser, constraining_name);
    } else {
        bool qualifies = takes(parser, "U");
        if (!qualifies)
            expect(parser, "u");
        source_name(parser);
        arguments(parser);
        if (qualifies)
            descend(parser, type);
    }
}

static void type(struct parser *parser)
{
    size_t start = parser->length;
    if (builtin_type(parser))
        return;
    if (skips(parser, "Ts") || skips(parser, "Tu") || skips(parser, "Te") ||
        is_digit(*parser->at) || is_among(*parser->at, "NZSW") || sees(parser, "Ul") ||
        sees(parser, "Ut")) {
        name(parser, true);
        return;
    }
    if (sees(parser, "T")) {
        template_parameter(parser);
        if (sees(parser, "I"))
            remember(parser, start, false);
        arguments(parser);
    } else {
        compound_type(parser);
    }
    remember(parser, start, false);
}

static void simple_name(struct parser *parser)
{
    if (takes(parser, "dn") && !is_digit(*parser->at)) {
        descend(parser, type);
        return;
    }
    takes(parser, "on");
    unqualified_name(parser);
    arguments(parser);
}

/* After "sr": a name whose scope depends on a template's parameters. */
static void scoped_name(struct parser *parser)
{
    bool has_levels = takes(parser, "N") || is_digit(*parser->at);
    if (!is_digit(*parser->at) && !has_levels) {
        descend(parser, type);
    } else if (!is_digit(*parser->at)) {
        size_t start = parser->length;
        if (sees(parser, "T")) {
            template_parameter(parser);
            remember(parser, start, false);
        } else if (sees(parser, "S") && !sees(parser, "St")) {
            substitution(parser);
        } else {
            descend(parser, type);
        }
        arguments(parser);
    }
    if (has_levels)
        until(parser, simple_name, "E");
    descend(parser, simple_name);
}

static void requirement(struct parser *parser)
{
    if (takes(parser, "T")) {
        descend(parser, type);
    } else if (takes(parser, "Q")) {
        descend(parser, expression);
    } else {
        expect(parser, "X");
        descend(parser, expression);
        takes(parser, "N");
        if (takes(parser, "R"))
            name(parser, false);
    }
}

/* The operands of each kind of expression: e, an expression; t, a type; a, a template argument;
 * r, a requirement; n, a name; s, a scoped name; o, an operator. A capital stands for any number of
 * them, up to an "E", or before a "_" up to that. */
static const char *operands_of(const char *code)
{
    static const char *const kinds[][2] = {
        {"pl mi ml dv rm an or eo aS pL mI mL dV rM aN oR eO ls rs lS rS eq ne lt gt le ge ss aa "
         "oo cm pm ds ix dx",
         "ee"},
        {"ps ng ad de co nt pp mm sz az nx te sp tw dl da aw sZ gs", "e"},
        {"qu dX", "eee"},
        {"st at ti", "t"},
        {"dc sc cc rc", "te"},
        {"cl il", "E"},
        {"tl", "tE"},
        {"dt pt", "ee"},
        {"di", "ne"},
        {"sP", "A"},
        {"sr", "s"},
        {"fl fr", "oe"},
        {"fL fR", "oee"},
        {"rq", "R"},
        {"rQ", "T_R"},
        {"nw na", "E_t"},
        {"cv", "t"},
        {"tr", ""},
    };
    for (size_t i = 0; code[0] && i < US_COUNT_OF(kinds); i++)
        for (size_t at = 0; at < strlen(kinds[i][0]); at += 3)
            if (kinds[i][0][at] == code[0] && kinds[i][0][at + 1] == code[1])
                return kinds[i][1];
    return NULL;
}

static void operator_code(struct parser *parser)
{
    copy(parser, 2);
}

static void operation(struct parser *parser, const char *operands)
{
    static const char letters[] = "etarnso";
    static void (*const rules[])(struct parser *) = {
        expression, type, argument, requirement, source_name, scoped_name, operator_code};
    bool allocates = sees(parser, "nw") || sees(parser, "na"), converts = sees(parser, "cv");
    if (!takes(parser, "pp_") && !takes(parser, "mm_"))
        copy(parser, 2);
    for (const char *operand = operands; *operand; operand += operand[1] == '_' ? 2 : 1) {
        void (*rule)(struct parser *) = rules[strchr(letters, *operand | 0x20) - letters];
        if (*operand & 0x20)
            descend(parser, rule);
        else
            until(parser, rule, operand[1] == '_' ? "_" : "E");
    }
    if ((allocates && takes(parser, "pi")) || (converts && takes(parser, "_")))
        until(parser, expression, "E");
    else if (converts || (allocates && !takes(parser, "E")))
        descend(parser, expression);
}

static void expression(struct parser *parser)
{
    const char *operands = operands_of(parser->at);
    if (sees(parser, "L")) {
        literal(parser);
    } else if (sees(parser, "T")) {
        template_parameter(parser);
        arguments(parser);
    } else if (takes(parser, "fpT")) {
        return;
    } else if (sees(parser, "fp") || (sees(parser, "fL") && is_digit(parser->at[2]))) {
        copy_span(parser, "fLprVK0123456789");
        expect(parser, "_");
    } else if (operands) {
        operation(parser, operands);
    } else if (takes(parser, "u")) {
        source_name(parser);
        until(parser, argument, "E");
    } else if (is_digit(*parser->at) || sees(parser, "on") || sees(parser, "dn")) {
        simple_name(parser);
    } else {
        fail(parser);
    }
}

static void encoding(struct parser *parser, bool parameters)
{
    /* A thunk, with the offsets that it applies. */
    if (sees(parser, "Th") || sees(parser, "Tv")) {
        copy(parser, 2);
        copy_span(parser, "n0123456789_");
        parameters = true;
    }
    name(parser, false);
    while (parameters && *parser->at && !is_among(*parser->at, "E.Q"))
        descend(parser, type);
    if (parameters)
        constraint(parser);
}

bool us_itanium_simplify(char *result, size_t size, const char *mangled, bool parameters)
{
    struct parser *parser = malloc(sizeof *parser);
    if (!parser)
        return false;
    memset(parser, 0, offsetof(struct parser, parts));
    parser->at = mangled;
    expect(parser, "_Z");
    encoding(parser, parameters);
    bool simplified = !parser->failed && parser->length < size;
    if (simplified)
        *(char *)mempcpy(result, parser->text, parser->length) = '\0';
    free(parser);
    return simplified;
}
