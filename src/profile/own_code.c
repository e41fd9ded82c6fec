#include "profile/own_code.h"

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

/* Moves the kept nodes of `old` into the tree's new trie, and notes where each node's samples go.
 */
static bool copy_own(struct us_calltree *tree, const struct us_trie *old, const char *part,
                     uint32_t *places)
{
    bool *own = calloc(tree->sites.count + 1, sizeof *own);
    bool copied = us_trie_init(&tree->trie) && own;
    for (size_t site = 0; copied && site < tree->sites.count; site++)
        own[site] = is_own(tree, &tree->sites.items[site], part);
    for (size_t node = US_TRIE_ROOT + 1; copied && node < old->nodes.count; node++) {
        uint32_t site = old->nodes.items[node].key;
        uint32_t above = places[old->nodes.items[node].parent];
        const struct us_call_function *function =
            &tree->functions.items[tree->sites.items[site].function];
        bool kept = own[site] || function->kind == US_CALL_BROKEN;
        places[node] = kept ? us_trie_child(&tree->trie, above, site) : above;
        copied = places[node] != US_NONE;
    }
    free(own);
    return copied;
}

struct us_costs *us_keep_own_code(struct us_calltree *tree, const struct us_costs *costs,
                                  const char *part)
{
    struct us_trie old = tree->trie;
    tree->trie = (struct us_trie){0};
    uint32_t *places = calloc(old.nodes.count, sizeof *places);
    bool built = places && copy_own(tree, &old, part, places);
    for (size_t node = 0; built && node < old.nodes.count; node++) {
        uint32_t *place = &places[node];
        if (costs[node].self.samples &&
            (*place == US_TRIE_ROOT || us_calltree_function(tree, *place)->kind == US_CALL_BROKEN))
            *place = us_calltree_add_marker(tree, *place, "[no own code]", US_CALL_USER);
        built = *place != US_NONE;
    }
    struct us_costs *moved = built ? calloc(tree->trie.nodes.count, sizeof *moved) : NULL;
    if (moved) {
        for (size_t node = 0; node < old.nodes.count; node++)
            us_cost_add(&moved[places[node]].self, costs[node].self);
        us_trie_add_up(&tree->trie, moved);
    }
    free(places);
    us_trie_free(&old);
    return moved;
}
