#include "analysis/function_name.h"

#include "base/error.h"

#include <string.h>

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool is_word(char character)
{
    return is_digit(character) || character == '_' ||
           ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}

/* The length of "operator<<" and its kin at `at`, with the space before any arguments; or zero. */
static size_t operator_length(const char *name, const char *at)
{
    static const char *const signs[] = {
        "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">"};
    size_t word = strlen("operator");
    if (strncmp(at, "operator", word) != 0 || (at != name && is_word(at[-1])))
        return 0;
    for (size_t i = 0; i < US_COUNT_OF(signs); i++)
        if (strncmp(at + word, signs[i], strlen(signs[i])) == 0) {
            size_t length = word + strlen(signs[i]);
            return length + (strncmp(at + length, " <", 2) == 0);
        }
    return word + strspn(at + word, "+-*/%^&|~!=,");
}

char *us_short_name(char *result, const char *name)
{
    char *out = result;
    size_t depth = 0;
    bool after_name = false; /* Rust's "<T as Trait>::f" follows none, and stays */
    for (const char *at = name; *at;) {
        size_t length = *at == 'o' ? operator_length(name, at) : 0;
        bool shown = depth == 0;
        if (length) {
            after_name = true;
        } else {
            length = at[0] == '-' && at[1] == '>' ? 2 : 1;
            if (*at == '<' && (depth || after_name))
                depth++;
            else if (*at == '>' && depth)
                shown = --depth == 0;
            after_name = is_word(*at) || *at == ']';
        }
        if (shown)
            out = mempcpy(out, at, length);
        at += length;
    }
    *out = '\0';
    return depth ? memcpy(result, name, strlen(name) + 1) : result;
}
