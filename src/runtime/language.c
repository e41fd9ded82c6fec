#include "runtime/language.h"

#include "sys/file.h"

const struct us_runtime_function *us_unknown_function(enum us_language language)
{
    static const struct us_runtime_function unknown[US_LANGUAGE_COUNT] = {
        [US_LANGUAGE_PYTHON] = {2, US_LANGUAGE_PYTHON, 0, "[unknown Python function]", ""},
        [US_LANGUAGE_JAVA] = {4, US_LANGUAGE_JAVA, 0, "[unknown Java method]", ""},
        [US_LANGUAGE_JAVASCRIPT] = {6, US_LANGUAGE_JAVASCRIPT, 0, "[unknown JavaScript function]",
                                    ""},
    };
    return &unknown[language];
}

const char *us_language_title(enum us_language language)
{
    static const char *const titles[US_LANGUAGE_COUNT] = {"", "Python", "Java", "JavaScript"};
    return titles[(unsigned)language < US_LANGUAGE_COUNT ? language : US_LANGUAGE_NONE];
}

const char *us_language_name(enum us_language language)
{
    static const char *const names[US_LANGUAGE_COUNT] = {"unknown", "python", "java", "javascript"};
    return names[(unsigned)language < US_LANGUAGE_COUNT ? language : US_LANGUAGE_NONE];
}

const char *us_gap_name(enum us_gap gap)
{
    static const char *const names[US_GAP_COUNT] = {
        "none",    "unsupported", "no-access", "no-bpf",        "too-early",      "exited",
        "changed", "too-deep",    "not-read",  "no-leaf-lines", "virtual-thread",
    };
    return (unsigned)gap < US_GAP_COUNT ? names[gap] : "unknown";
}

const char *us_language_binary(enum us_language language)
{
    static const char *const names[US_LANGUAGE_COUNT] = {"", "[python]", "[java]", "[javascript]"};
    return names[language];
}

enum us_language us_language_of_binary(const char *path)
{
    const char *name = us_base_name(path);
    name += strncmp(name, "lib", strlen("lib")) ? 0 : strlen("lib");
    if (!strncmp(name, "python3", strlen("python3")))
        return US_LANGUAGE_PYTHON;
    if (!strcmp(name, "jvm.so") || !strcmp(name, "jli.so"))
        return US_LANGUAGE_JAVA;
    return !strcmp(name, "node") || !strncmp(name, "node.so", strlen("node.so"))
               ? US_LANGUAGE_JAVASCRIPT
               : US_LANGUAGE_NONE;
}
