#include "runtime/machinery.h"

#include <string.h>

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && strncmp(text, *starts, strlen(*starts)) != 0)
        starts++;
    return *starts;
}

static bool contains_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

/* Built-in functions and modules, the collector, the compiler and the wait for the lock. */
static bool is_python_library(const char *symbol)
{
    /* clang-format off */
    static const char *const starts[] = {
        "builtin_", "list_sort", "math_", "cmath_", "sre_", "_sre_", "os_", "time_sleep", "_io_",
        "select_", "sock_", "zlib_", "binascii_", "_heapq_", "_bisect_", "_random_", "_pickle_",
        "_hashlib_", "_json_", "scanner_call", "encoder_call", "marshal_", "lock_PyThread_",
        "take_gil", "gc_collect_main", "_PyGC_Collect", "_PyAST_Compile", "_PyPegen_run_parser",
        "Hacl_", "XML_", NULL};
    /* clang-format on */
    return starts_with_any(symbol, starts) && !strstr(symbol, "___build_class__") &&
           !strstr(symbol, "builtin_exec");
}

/* The rest of node's binary is its modules, libuv, OpenSSL, zlib and ICU. */
static bool is_v8_machinery(const char *symbol)
{
    static const char *const starts[] = {"Builtins_", "_ZN2v8", "_ZNK2v8", "_ZZN2v8", NULL};
    static const char *const library[] = {"Builtins_ArrayPrototype",
                                          "Builtins_StringPrototype",
                                          "Builtins_RegExpPrototype",
                                          "Builtin_Json",
                                          "4Heap14CollectGarbage",
                                          "8Compiler7CompileE",
                                          NULL};
    return starts_with_any(symbol, starts) && !contains_any(symbol, library);
}

bool us_is_machinery(enum us_language language, const char *symbol, bool is_innermost)
{
    if (language == US_LANGUAGE_JAVA) /* whatever Java code asks of the JVM is worth seeing */
        return !is_innermost;
    return !symbol ||
           (language == US_LANGUAGE_PYTHON ? !is_python_library(symbol) : is_v8_machinery(symbol));
}
