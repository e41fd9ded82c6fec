#include "analysis/own_code.h"

#include "profile/losses.h"
#include "sys/file.h"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && !starts_with(text, *starts))
        starts++;
    return *starts;
}

static bool is_system_source(const char *path)
{
    /* These may lie anywhere: under a sysroot, in an SDK, in a home folder. */
    static const char *const parts[] = {"/usr/include/",   "/include/c++/",   "/lib/gcc/",
                                        "/lib/gcc-cross/", "/lib/clang/",     "/sysdeps/",
                                        "/rustc/",         "/.rustup/",       "/.cargo/registry/",
                                        "/.cargo/git/",    "/go/pkg/mod/",    "/usr/src/debug/",
                                        "/libgcc/",        "/libstdc++-v3/",  "/rust/deps/",
                                        "/usr/src/rustc-", "/_cgo_",          "/node_modules/",
                                        "/site-packages/", "/dist-packages/", "/lib/python3"};
    static const char *const generated[] = {"<", "_cgo_", "cgo-", "node:", NULL};
    if (starts_with_any(us_base_name(path), generated) || starts_with(path, "node:"))
        return true;
    for (size_t i = 0; i < US_COUNT_OF(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    return starts_with(path, "/usr/") && !starts_with(path, "/usr/src/") &&
           !starts_with(path, "/usr/local/src/");
}

/* A Java file goes by its package, which is all that tells a library from the program. */
static bool is_java_library(const char *file)
{
    static const char *const packages[] = {"java/",
                                           "javax/",
                                           "jakarta/",
                                           "jdk/",
                                           "sun/",
                                           "com/sun/",
                                           "kotlin/",
                                           "kotlinx/",
                                           "scala/",
                                           "clojure/",
                                           "groovy/",
                                           "org/apache/",
                                           "org/springframework/",
                                           "org/hibernate/",
                                           "org/eclipse/",
                                           "org/junit/",
                                           "org/slf4j/",
                                           "ch/qos/",
                                           "com/google/",
                                           "com/fasterxml/",
                                           "io/netty/",
                                           "io/grpc/",
                                           NULL};
    return starts_with_any(file, packages);
}

static const char *file_of(const struct us_calltree *tree, const struct us_call_site *site)
{
    const char *file = us_calltree_text(tree, site->file);
    while (starts_with(file, "./"))
        file += 2;
    return file;
}

enum { MOST_ENVIRONMENTS = 16 };

/* What the sites say as a whole. */
struct survey {
    bool *has_lines;     /* by the string of a binary */
    const char *go_root; /* of Go's library, up to "runtime/"; null when there is no Go */
    size_t go_root_length;
    /* Where a runtime was installed with its libraries, as by conda: each up to "bin/" or "lib/".
     */
    struct {
        const char *path;
        size_t length;
    } environments[MOST_ENVIRONMENTS];
    size_t environment_count;
};

static bool is_in_environment(const struct survey *survey, const char *binary)
{
    for (size_t i = 0; i < survey->environment_count; i++) {
        size_t length = survey->environments[i].length;
        if (!strncmp(binary, survey->environments[i].path, length) &&
            (starts_with(binary + length, "lib/") || us_language_of_binary(binary)))
            return true;
    }
    return false;
}

/* What lies in /usr/local/lib may well be the user's. */
static void note_environment(struct survey *survey, const char *binary)
{
    size_t folder = (size_t)(us_base_name(binary) - binary), length = folder - strlen("bin/");
    if (length > folder || starts_with(binary, "/usr/") ||
        survey->environment_count == MOST_ENVIRONMENTS || is_in_environment(survey, binary) ||
        !(starts_with(binary + length, "bin/") || starts_with(binary + length, "lib/")))
        return;
    survey->environments[survey->environment_count].path = binary;
    survey->environments[survey->environment_count++].length = length;
}

/* By the name that stands in for their binary. */
static enum us_language language_of_frames(const char *binary)
{
    for (enum us_language language = US_LANGUAGE_PYTHON; language < US_LANGUAGE_COUNT; language++)
        if (!strcmp(binary, us_language_binary(language)))
            return language;
    return US_LANGUAGE_NONE;
}

static void take_survey(const struct us_calltree *tree, struct survey *survey)
{
    bool has_run[US_LANGUAGE_COUNT] = {0};
    for (size_t i = 0; i < tree->functions.count; i++)
        has_run[language_of_frames(us_calltree_text(tree, tree->functions.items[i].binary))] = true;
    has_run[US_LANGUAGE_NONE] = false;
    for (size_t i = 0; i < tree->functions.count; i++) {
        const char *binary = us_calltree_text(tree, tree->functions.items[i].binary);
        if (has_run[us_language_of_binary(binary)])
            note_environment(survey, binary);
    }
    for (size_t i = 0; i < tree->sites.count; i++) {
        const struct us_call_site *site = &tree->sites.items[i];
        const struct us_call_function *function = &tree->functions.items[site->function];
        const char *file = file_of(tree, site), *base = us_base_name(file);
        survey->has_lines[function->binary] |= *file && !is_system_source(file);
        size_t length = (size_t)(base - file) - strlen("runtime/");
        if (length < (size_t)(base - file) && starts_with(file + length, "runtime/") &&
            starts_with(us_calltree_text(tree, function->name), "runtime.")) {
            survey->go_root = file;
            survey->go_root_length = length;
        }
    }
}

/* Go's library by the first part of a package's path, for where a file's path does not tell. */
static bool is_go_package(const char *path)
{
    static const char packages[] =
        " archive bufio bytes cmp compress container context crypto database debug embed encoding "
        "errors expvar flag fmt go hash html image index internal io iter log maps math mime net "
        "os path plugin reflect regexp runtime slices sort strconv strings sync syscall testing "
        "text time unicode unique unsafe vendor weak ";
    char word[16];
    size_t length = strcspn(path, "/.");
    return path[length] && length < sizeof word - 2 &&
           snprintf(word, sizeof word, " %.*s ", (int)length, path) && strstr(packages, word);
}

static bool is_go_library(const struct survey *survey, const char *file)
{
    if (!survey->go_root)
        return false;
    /* -trimpath leaves the package's path, and for a dependency its version. */
    return survey->go_root_length ? strncmp(file, survey->go_root, survey->go_root_length) == 0
                                  : is_go_package(file) || strstr(file, "@v");
}

static bool is_own_without_lines(const char *name, const char *binary)
{
    static const char *const folders[] = {"/usr/", "/bin/", "/sbin/", NULL};
    static const char *const files[] = {"ld-",       "libc.so",  "libc-",  "libm.so",    "libc++",
                                        "libstdc++", "libgcc_s", "libjvm", "libpthread", NULL};
    static const char *const names[] = {
        "_", "std::", "core::", "alloc::", "<std::", "<core::", "<alloc::", NULL};
    return *binary && (!starts_with_any(binary, folders) || starts_with(binary, "/usr/local/")) &&
           !starts_with_any(us_base_name(binary), files) && !starts_with_any(name, names) &&
           !strstr(name, "@plt");
}

static bool is_own(const struct us_calltree *tree, const struct survey *survey,
                   const struct us_call_site *site, const char *part)
{
    const struct us_call_function *function = &tree->functions.items[site->function];
    const char *file = us_calltree_text(tree, site->file);
    const char *binary = us_calltree_text(tree, function->binary);
    bool by_binary = !*file && !survey->has_lines[function->binary];
    if (*part)
        return strstr(by_binary ? binary : file, part);
    enum us_language language = language_of_frames(binary);
    if (language)
        return *file && !is_system_source(file) &&
               !(language == US_LANGUAGE_JAVA && is_java_library(file));
    if (us_language_of_binary(binary) || strstr(binary, "/lib/python3") ||
        strstr(binary, "/lib/jvm/") || strstr(binary, "/node_modules/") ||
        is_in_environment(survey, binary))
        return false;
    if (function->kind == US_CALL_KERNEL || starts_with(binary, "/lib") ||
        starts_with(binary, "/usr/lib") || *binary == '[')
        return false;
    return by_binary
               ? function->kind == US_CALL_USER &&
                     is_own_without_lines(us_calltree_text(tree, function->name), binary)
               : *file && !is_system_source(file) && !is_go_library(survey, file_of(tree, site));
}

static bool is_root(const struct us_call_function *function)
{
    return function->kind == US_CALL_BROKEN || function->kind == US_CALL_THREAD;
}

/* A flag for each site. */
static bool *sites_to_keep(const struct us_calltree *tree, const char *part, const bool *spared,
                           struct us_error *error)
{
    bool *kept = calloc(tree->sites.count + 1, sizeof *kept);
    struct survey survey = {.has_lines = calloc(tree->strings.all.count, sizeof(bool))};
    if (!kept || !survey.has_lines) {
        free(kept);
        free(survey.has_lines);
        us_fail_memory(error);
        return NULL;
    }
    take_survey(tree, &survey);
    bool any_own = false;
    for (size_t i = 0; i < tree->sites.count; i++) {
        const struct us_call_site *site = &tree->sites.items[i];
        bool own = is_own(tree, &survey, site, part);
        any_own |= own;
        const struct us_call_function *function = &tree->functions.items[site->function];
        /* A wait is named anew, after the own code that it is charged to. */
        kept[i] = (own && !function->wait) || (spared && spared[site->function]) ||
                  is_root(function) ||
                  strcmp(us_calltree_text(tree, function->name), US_LOST_LABEL) == 0;
    }
    free(survey.has_lines);
    if (any_own)
        return kept;
    if (*part)
        us_fail(error, US_ERROR_FORMAT, "no sampled source path contains '%s'", part);
    else
        us_fail(error, US_ERROR_FORMAT,
                "no sampled code looks like your own: give --own=PATH, a part of the path of its "
                "source or its binary");
    free(kept);
    return NULL;
}

/* Copies the kept nodes of `old` to the tree's new trie, and notes where each node's samples go. */
static bool copy_kept(struct us_calltree *tree, const struct us_trie *old, const bool *kept,
                      uint32_t *places)
{
    for (size_t node = US_TRIE_ROOT + 1; node < old->nodes.count; node++) {
        uint32_t site = old->nodes.items[node].key;
        uint32_t above = places[old->nodes.items[node].parent];
        places[node] = kept[site] ? us_trie_child(&tree->trie, above, site) : above;
        if (places[node] == US_NONE)
            return false;
    }
    return true;
}

static bool move_leaves(struct us_calltree *tree, const uint32_t *places, uint32_t *leaves,
                        const struct us_tally *tally)
{
    for (uint32_t *leaf = leaves; leaf < leaves + tally->rows.count; leaf++) {
        enum us_wait wait = tally->rows.items[leaf - leaves].wait;
        if (*leaf == US_NONE)
            continue;
        *leaf = places[*leaf];
        if (*leaf == US_TRIE_ROOT || is_root(us_calltree_function(tree, *leaf)))
            *leaf = us_calltree_add_marker(tree, *leaf, "[no own code]", US_CALL_USER);
        if (*leaf != US_NONE && wait && !us_calltree_function(tree, *leaf)->wait)
            *leaf = us_calltree_add_wait(tree, *leaf, *leaf, wait);
        if (*leaf == US_NONE)
            return false;
    }
    return true;
}

bool us_keep_own_code(struct us_calltree *tree, const struct us_tally *tally, uint32_t *leaves,
                      const char *part, const bool *spared, struct us_error *error)
{
    bool *kept = sites_to_keep(tree, part, spared, error);
    if (!kept)
        return false;
    struct us_trie old = tree->trie;
    uint32_t *places = calloc(old.nodes.count, sizeof *places);
    bool moved = us_trie_init(&tree->trie) && places && copy_kept(tree, &old, kept, places) &&
                 move_leaves(tree, places, leaves, tally);
    free(places);
    free(kept);
    us_trie_free(&old);
    return moved || us_fail_memory(error);
}
