#include "analysis/own_code.h"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_system_source(const char *path)
{
    /* These may lie anywhere: under a sysroot, in an SDK, in a home folder. */
    static const char *const parts[] = {
        "/usr/include/",     "/include/c++/",  "/lib/gcc/",    "/lib/gcc-cross/",
        "/lib/clang/",       "/sysdeps/",      "/rustc/",      "/.rustup/",
        "/.cargo/registry/", "/.cargo/git/",   "/go/pkg/mod/", "/usr/src/debug/",
        "/libgcc/",          "/libstdc++-v3/", "/rust/deps/",  "/usr/src/rustc-"};
    for (size_t i = 0; i < US_COUNT_OF(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    return starts_with(path, "/usr/") && !starts_with(path, "/usr/src/") &&
           !starts_with(path, "/usr/local/src/");
}

static bool is_own(const struct us_calltree *tree, const struct us_call_site *site,
                   const char *part)
{
    const struct us_call_function *function = &tree->functions.items[site->function];
    const char *file = us_calltree_text(tree, site->file);
    const char *binary = us_calltree_text(tree, function->binary);
    if (*part)
        return strstr(file, part);
    return *file && function->kind != US_CALL_KERNEL && !is_system_source(file) &&
           !starts_with(binary, "/lib") && !starts_with(binary, "/usr/lib") && *binary != '[';
}

/* A flag for each site. */
static bool *sites_to_keep(const struct us_calltree *tree, const char *part, const bool *spared,
                           struct us_error *error)
{
    bool *kept = calloc(tree->sites.count + 1, sizeof *kept);
    if (!kept) {
        us_fail_memory(error);
        return NULL;
    }
    bool any_own = false;
    for (size_t i = 0; i < tree->sites.count; i++) {
        const struct us_call_site *site = &tree->sites.items[i];
        bool own = is_own(tree, site, part);
        any_own |= own;
        kept[i] = own || (spared && spared[site->function]) ||
                  tree->functions.items[site->function].kind == US_CALL_BROKEN;
    }
    if (any_own)
        return kept;
    if (*part)
        us_fail(error, US_ERROR_FORMAT, "no sampled source path contains '%s'", part);
    else
        us_fail(error, US_ERROR_FORMAT,
                "no sampled code looks like your own: build it with -g, or give --own=PATH");
    free(kept);
    return NULL;
}

/* Copies the kept nodes of `old` to the tree's new trie, and notes where each node's samples go. */
static bool copy_kept(struct us_calltree *tree, const struct us_trie *old, const bool *kept,
                      const struct us_costs *costs, uint32_t *places)
{
    for (size_t node = US_TRIE_ROOT + 1; node < old->nodes.count; node++) {
        uint32_t site = old->nodes.items[node].key;
        uint32_t above = places[old->nodes.items[node].parent];
        places[node] = kept[site] ? us_trie_child(&tree->trie, above, site) : above;
        if (places[node] == US_NONE)
            return false;
    }
    for (size_t node = 0; node < old->nodes.count; node++) {
        uint32_t *place = &places[node];
        if (costs[node].self.samples &&
            (*place == US_TRIE_ROOT || us_calltree_function(tree, *place)->kind == US_CALL_BROKEN))
            *place = us_calltree_add_marker(tree, *place, "[no own code]", US_CALL_USER);
        if (*place == US_NONE)
            return false;
    }
    return true;
}

struct us_costs *us_keep_own_code(struct us_calltree *tree, const struct us_costs *costs,
                                  const char *part, const bool *spared, struct us_error *error)
{
    bool *kept = sites_to_keep(tree, part, spared, error);
    if (!kept)
        return NULL;
    struct us_trie old = tree->trie;
    uint32_t *places = calloc(old.nodes.count, sizeof *places);
    bool copied = us_trie_init(&tree->trie) && places && copy_kept(tree, &old, kept, costs, places);
    struct us_costs *moved = copied ? calloc(tree->trie.nodes.count, sizeof *moved) : NULL;
    if (moved) {
        for (size_t node = 0; node < old.nodes.count; node++)
            us_cost_add(&moved[places[node]].self, costs[node].self);
        us_trie_add_up(&tree->trie, moved);
    } else {
        us_fail_memory(error);
    }
    free(places);
    free(kept);
    us_trie_free(&old);
    return moved;
}
