/* The name that a function has in its source, out of those that toolchains and runtimes give it. */
#ifndef US_OBJECT_SYMBOLS_SPELLING_H
#define US_OBJECT_SYMBOLS_SPELLING_H

#include "object/symbols/symtab.h"

struct us_spellings {
    /* Every symbol of the code, as stored. The first is the one that a programmer would write. */
    const char *names[2 * US_MAX_ALIASES];
    size_t count;
    /* So many names after the first are other functions that share the code: the linker folded
     * them, or one implementation serves several indirect functions. */
    size_t twins;
};

/* Of the function that starts at `start`, which need not have a symbol itself. */
void us_spell_function(const struct us_symtab *symtab, uint64_t start,
                       struct us_spellings *spellings);

/* The length of a symbol without its version ("@GLIBC_2.2.5") and without what compilers append to
 * the copies and the parts of a function (".isra.0", ".cold"). */
size_t us_written_length(const char *symbol);

/* Parts of a name that a runtime wrote for a profiler. `file` is empty when it names none. */
struct us_generated_name {
    struct us_bytes function, file;
    uint32_t line;
};

/* Reads V8's "JS:*serve app.js:3:1", Python's "py::serve:app.py" and HotSpot's "void
 * App.serve(int)". Any other name is all function. */
struct us_generated_name us_split_generated_name(const char *name);

#endif
