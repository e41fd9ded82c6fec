#include "object/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

/* The demanglers use stack in proportion to a name, and a short name can expand exponentially. */
enum { MAX_MANGLED = 8192, MAX_DEMANGLED = 1 << 16 };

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

static bool demangle(struct output *output, const char *name)
{
    if (setjmp(output->too_long))
        return false;
    /* Rust first: its legacy names are valid C++ too. */
    output->length = 0;
    if (rust_demangle_callback(name, DMGL_NO_OPTS, append, output))
        return true;
    output->length = 0;
    /* Its own guard refuses names from 1 KB, which templates often pass. */
    return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append, output);
}

const char *us_demangle(struct us_arena *arena, const char *name)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R' && name[1] != 'G'))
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
    if (!demangle(&output, mangled) || output.length + strlen(suffix) > sizeof output.text)
        return name;
    append(suffix, strlen(suffix), &output);
    return us_arena_string(arena, output.text, output.length);
}
