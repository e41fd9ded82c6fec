/* What a recording keeps of a runtime's frames. It stores these numbers: add to the end, never
 * renumber. */
#ifndef US_RUNTIME_LANGUAGE_H
#define US_RUNTIME_LANGUAGE_H

#include <stdint.h>

enum us_language {
    US_LANGUAGE_NONE,
    US_LANGUAGE_PYTHON,
    US_LANGUAGE_JAVA,
    US_LANGUAGE_JAVASCRIPT,
    US_LANGUAGE_COUNT
};

/* Why a sample lacks some of its runtime's frames, or their names. */
enum us_gap {
    US_GAP_NONE,
    US_GAP_UNSUPPORTED, /* this version or build of the runtime, or this CPU */
    US_GAP_NO_ACCESS,   /* we may not read the process's memory */
    US_GAP_NO_BPF,      /* the frames can be had only at the sample's instant */
    US_GAP_TOO_EARLY,   /* the process had only just started */
    US_GAP_EXITED,      /* it was gone before its names were read */
    US_GAP_CHANGED,     /* a structure was half built, moved or freed */
    US_GAP_TOO_DEEP,
    US_GAP_NOT_READ,       /* the recorder was another, or had no stack memory */
    US_GAP_NO_LEAF_LINES,  /* the compiler did not say what it inlined at the sampled instruction */
    US_GAP_VIRTUAL_THREAD, /* its outer frames were in the heap */
    US_GAP_COUNT
};

struct us_runtime_function {
    uint64_t id; /* a hash of what it is, so the same in every process and recording; never zero */
    enum us_language language;
    uint32_t first_line; /* zero when unknown */
    const char *name;
    const char *file; /* empty when unknown */
};

/* A function of the language that was running. */
struct us_runtime_frame {
    const struct us_runtime_function *function;
    uint32_t line; /* zero when unknown */
    uint32_t host; /* the physical frame that ran it, counting from the innermost user frame */
};

enum {
    US_MAX_RUNTIME_TEXT = 4096,   /* of a name or a path, with its NUL */
    US_MAX_RUNTIME_FRAMES = 1536, /* of one sample; a record has room for these and the chain */
};

/* Stands for a function that surely ran, but whose name could not be had. */
const struct us_runtime_function *us_unknown_function(enum us_language language);

/* As people write it. */
const char *us_language_title(enum us_language language);
/* As in jsonl. */
const char *us_language_name(enum us_language language);
const char *us_gap_name(enum us_gap gap);
/* Goes by the name of its file alone, for recordings that know no better. */
enum us_language us_language_of_binary(const char *path);
/* What views show in place of a binary. */
const char *us_language_binary(enum us_language language);

#endif
