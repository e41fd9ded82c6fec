#include "runtime/language.h"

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
        "none",   "unsupported", "no-access", "no-bpf",  "too-early",
        "exited", "changed",     "too-deep",  "no-dump", "no-leaf-lines",
    };
    return (unsigned)gap < US_GAP_COUNT ? names[gap] : "unknown";
}
