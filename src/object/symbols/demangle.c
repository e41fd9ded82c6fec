#include "object/symbols/demangle.h"

#include "object/symbols/itanium.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The demanglers use stack in proportion to a name, and a short name can expand exponentially. */
enum { MAX_MANGLED = 8192, MAX_DEMANGLED = 1 << 16, MAX_D_EXPANSION = 1 << 22 };

struct output {
    size_t length;
    jmp_buf too_long; /* the callback versions hold no heap memory while they print C++ */
    char text[MAX_DEMANGLED];
};

static void append(const char *text, size_t length, void *context)
{
    struct output *output = context;
    if (length > sizeof output->text - output->length)
        longjmp(output->too_long, 1);
    memcpy(output->text + output->length, text, length);
    output->length += length;
}

static void put(struct output *output, const char *text)
{
    append(text, strlen(text), output);
}

static bool is_upper(char character)
{
    return character >= 'A' && character <= 'Z';
}

static bool is_lower(char character)
{
    return character >= 'a' && character <= 'z';
}

static bool demangle_cxx(struct output *output, const char *name, bool parameters)
{
    /* Its own guard refuses names from 1 KB, which templates often pass. */
    int options = DMGL_NO_RECURSE_LIMIT | (parameters ? DMGL_PARAMS | DMGL_RET_DROP : 0);
    if (cplus_demangle_v3_callback(name, options, append, output))
        return true;
    output->length = 0;
    char plain[MAX_MANGLED];
    return us_itanium_simplify(plain, sizeof plain, name, parameters) &&
           cplus_demangle_v3_callback(plain, options, append, output);
}

/* An upper bound. "Q" and a distance in base 26 repeat an identifier, or a type, which may itself
 * hold such references. libiberty ends the process when D's expansion exhausts memory. */
static bool d_expands_too_far(const char *name)
{
    uint32_t expanded[MAX_MANGLED + 1] = {0}; /* the length of all before each position */
    for (size_t i = 0; name[i]; i++) {
        size_t distance = 0, end = i + 1;
        for (; name[i] == 'Q' && is_upper(name[end]) && distance < MAX_MANGLED; end++)
            distance = distance * 26 + (size_t)(name[end] - 'A');
        distance = distance * 26 + (size_t)(name[end] - 'a');
        bool repeats_type = name[i] == 'Q' && is_lower(name[end]) && distance <= i &&
                            !isdigit((unsigned char)name[i - distance]);
        expanded[i + 1] = expanded[i] + 1;
        if (repeats_type)
            expanded[i + 1] += expanded[i] - expanded[i - distance];
        if (expanded[i + 1] > MAX_D_EXPANSION)
            return true;
    }
    return false;
}

/* Where the last list in parentheses starts, unless it is a template's, which follows a "!". */
static size_t before_d_parameters(const char *text)
{
    const char *close = strrchr(text, ')');
    size_t depth = 0;
    for (const char *at = close; at && at > text && !strchr(close, '.'); at--) {
        depth += *at == ')';
        if (*at == '(' && !--depth)
            return at[-1] == '!' ? strlen(text) : (size_t)(at - text);
    }
    return strlen(text);
}

static bool demangle_d(struct output *output, const char *name, bool parameters)
{
    char *text = d_expands_too_far(name) ? NULL : dlang_demangle(name, DMGL_NO_OPTS);
    size_t length = !text ? 0 : parameters ? strlen(text) : before_d_parameters(text);
    bool fits = length && length <= sizeof output->text;
    if (fits)
        append(text, length, output);
    free(text);
    return fits;
}

/* "camlShop__$2b$21_81" is Shop.+!_81. */
static bool demangle_ocaml(struct output *output, const char *name)
{
    for (const char *at = name + strlen("caml"); *at; at++) {
        char character = *at;
        if (at[0] == '_' && at[1] == '_') {
            character = '.';
            at++;
        } else if (at[0] == '$' && isxdigit((unsigned char)at[1]) &&
                   isxdigit((unsigned char)at[2])) {
            character = (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        if (!character)
            return false;
        append(&character, 1, output);
    }
    return true;
}

/* Writes the type whose descriptor is at `at`, and returns what follows it; null if it is none. */
static const char *put_java_type(struct output *output, const char *at)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const names[] = {"byte", "char", "double", "float",
                                        "int",  "long", "short",  "boolean"};
    size_t dimensions = strspn(at, "[");
    at += dimensions;
    const char *letter = *at ? strchr(letters, *at) : NULL;
    if (letter) {
        put(output, names[letter - letters]);
    } else if (*at == 'L' && strchr(at, ';')) {
        while (*++at != ';')
            append(*at == '/' ? "." : at, 1, output);
    } else {
        return NULL;
    }
    while (dimensions--)
        put(output, "[]");
    return at + 1;
}

/* As a JVMTI agent writes it: "Ljava/lang/String;charAt(I)C". */
static bool demangle_java(struct output *output, const char *name)
{
    const char *method = put_java_type(output, name);
    const char *at = method ? strchr(method, '(') : NULL;
    if (!at || at == method)
        return false;
    put(output, ".");
    append(method, (size_t)(++at - method), output);
    while (at && *at != ')')
        if ((at = put_java_type(output, at)) && *at != ')')
            put(output, ", ");
    put(output, ")");
    return at;
}

static bool may_be_mangled(const char *name)
{
    if (name[0] == '_')
        return name[1] && strchr("ZRGD", name[1]);
    return name[0] == 'L' ? strchr(name, ';') != NULL
                          : strncmp(name, "caml", 4) == 0 && is_upper(name[4]);
}

static bool demangle_any(struct output *output, const char *name, bool parameters)
{
    if (name[0] != '_')
        return name[0] == 'L' ? demangle_java(output, name) : demangle_ocaml(output, name);
    if (name[1] == 'D')
        return demangle_d(output, name, parameters);
    /* Rust first: its legacy names are valid C++ too. */
    if (rust_demangle_callback(name, DMGL_NO_OPTS, append, output))
        return true;
    output->length = 0;
    return demangle_cxx(output, name, parameters);
}

static bool fill(struct output *output, const char *name, const char *suffix, bool parameters)
{
    output->length = 0;
    if (setjmp(output->too_long))
        return false;
    if (!demangle_any(output, name, parameters))
        return false;
    put(output, suffix);
    return true;
}

static const char *demangle(struct us_arena *arena, const char *name, bool parameters)
{
    if (!may_be_mangled(name))
        return name;
    /* "@plt" is not part of the mangled name. */
    size_t length = strlen(name);
    const char *suffix = length > 4 && !strcmp(name + length - 4, "@plt") ? "@plt" : "";
    length -= strlen(suffix);
    if (length >= MAX_MANGLED)
        return name;
    char mangled[MAX_MANGLED];
    memcpy(mangled, name, length);
    mangled[length] = '\0';
    struct output output;
    return fill(&output, mangled, suffix, parameters)
               ? us_arena_string(arena, output.text, output.length)
               : name;
}

const char *us_demangle(struct us_arena *arena, const char *name)
{
    return demangle(arena, name, false);
}

const char *us_demangle_with_parameters(struct us_arena *arena, const char *name)
{
    return demangle(arena, name, true);
}

bool us_may_be_ada(const char *name)
{
    return strncmp(name, "_ada_", 5) == 0 || (is_lower(name[0]) && strstr(name, "__"));
}

const char *us_demangle_ada(struct us_arena *arena, const char *name)
{
    char *text = strlen(name) < MAX_MANGLED ? ada_demangle(name, DMGL_NO_OPTS) : NULL;
    /* What it cannot read comes back in angle brackets. */
    const char *result = text && text[0] != '<' ? us_arena_string(arena, text, strlen(text)) : name;
    free(text);
    return result;
}
