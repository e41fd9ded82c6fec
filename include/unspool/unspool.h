/* libunspool: from a perf.data file to named call stacks. Link with `pkg-config --libs unspool`.
 *
 * The library never prints, exits or installs a signal handler, and has no global state. One thread
 * at a time may use a profile; different profiles are independent. Strings from a recording are
 * untrusted bytes: escape them before they reach a terminal or a page.
 *
 * Structures that the library hands out gain fields at their end, so never copy, embed or index
 * them. See <unspool/record.h> for making recordings. */
#ifndef UNSPOOL_UNSPOOL_H
#define UNSPOOL_UNSPOOL_H

#include <unspool/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Such as "0.1.0". A static string. */
UNSPOOL_API const char *unspool_version(void);

enum unspool_open_flag {
    UNSPOOL_NO_INLINE = 1 << 0,   /* leave out inlined calls */
    UNSPOOL_NO_DEMANGLE = 1 << 1, /* keep C++ and Rust names mangled */
    UNSPOOL_STITCH = 1 << 2,      /* guess the rest of truncated stacks */
    UNSPOOL_LINES = 1 << 3        /* look up source files and lines, in jsonl too */
};

/* Zero it and set `size`; zero is the default of every other field. The strings are copied, and
 * mean what the program's flags of the same names do. */
struct unspool_open_options {
    size_t size;
    uint32_t flags; /* enum unspool_open_flag */
    uint32_t jobs;  /* threads to use, the caller's included */
    const char *symfs, *buildid_dir, *kallsyms, *vmlinux;
    const char *pid, *tid, *comms, *time, *event;
    /* Told of trouble that does not stop the work, such as a file cut short. Called from any
     * thread until unspool_close(); `message` lives until it returns. */
    void (*warn)(void *context, const char *message);
    void *warn_context;
};

struct unspool_profile;

/* Opens a recording or an archive; "-" is standard input. `options` may be null. Returns null on
 * failure. */
UNSPOOL_API struct unspool_profile *unspool_open(const char *path,
                                                 const struct unspool_open_options *options,
                                                 struct unspool_error *error);
/* Takes null. */
UNSPOOL_API void unspool_close(struct unspool_profile *profile);

/* Its strings live until unspool_close(). A number that the recording lacks is zero. */
struct unspool_sample {
    uint64_t time;   /* nanoseconds */
    uint64_t period; /* its weight; add up the periods of one event only */
    uint32_t pid, tid, cpu;
    enum unspool_end end;
    const char *event;
    const char *comm; /* null when unknown */
    const char *arch; /* the task's, such as "aarch64"; null when unknown */
    size_t frame_count;
};

/* Steps to the next sample in time order. `*sample` lives until the next step, and is null after
 * the last one or a failure. */
UNSPOOL_API enum unspool_status unspool_next(struct unspool_profile *profile,
                                             const struct unspool_sample **sample,
                                             struct unspool_error *error);

/* A physical frame. */
struct unspool_sample_frame {
    uint64_t ip;     /* an exact PC, or else the return address */
    const char *dso; /* null when unmapped; lives until unspool_close() */
    enum unspool_via via;
    uint8_t exact, kernel;
};

/* A frame of the current sample: innermost first, kernel before user. It lives until this function
 * is called again. Null when `index` is out of range. */
UNSPOOL_API const struct unspool_sample_frame *unspool_frame_at(struct unspool_profile *profile,
                                                                size_t index);

/* A function that is active in a frame. Its strings live until unspool_close(). */
struct unspool_name {
    const char *function; /* null when unknown */
    const char *file;     /* null when unknown, or without UNSPOOL_LINES */
    uint32_t line;
    uint8_t inlined;
};

/* Names the frame at `index`. Depth 0 is the innermost inlined call, and the greatest depth is the
 * physical function; past that, `*name` is null. It lives until this function is called again. */
UNSPOOL_API enum unspool_status unspool_name_at(struct unspool_profile *profile, size_t index,
                                                size_t depth, const struct unspool_name **name,
                                                struct unspool_error *error);

enum unspool_format {
    UNSPOOL_FORMAT_JSONL,
    UNSPOOL_FORMAT_FOLDED,
    UNSPOOL_FORMAT_PPROF,
    UNSPOOL_FORMAT_PERF,
    UNSPOOL_FORMAT_FLAME_PAGE,
    UNSPOOL_FORMAT_FLAME_SVG,
    UNSPOOL_FORMAT_FIREFOX,
    UNSPOOL_FORMAT_PERFETTO,
    UNSPOOL_FORMAT_FOLDED_COUNTS, /* numbers of samples, not their weights */
    UNSPOOL_FORMAT_OTLP,
    UNSPOOL_FORMAT_OTLP_1_9
};

/* Writes all samples, in place of stepping through them: it needs a profile that is freshly opened.
 * "-" is standard output. A file appears whole or not at all. */
UNSPOOL_API enum unspool_status unspool_export(struct unspool_profile *profile,
                                               enum unspool_format format, const char *path,
                                               struct unspool_error *error);

#ifdef __cplusplus
}
#endif

#endif
