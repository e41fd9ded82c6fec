/* Tallies as one tree of named frames, inlined calls included: what report, diff and the flame
 * graphs are drawn from. */
#ifndef US_ANALYSIS_CALLTREE_H
#define US_ANALYSIS_CALLTREE_H

#include "base/strings.h"
#include "profile/tally.h"
#include "profile/trie.h"

#include <stdio.h>

/* Stands in for the stack of a sample that has none, so that self costs add up to the total. */
#define US_NO_FRAMES_LABEL "[no frames]"

/* The root under which broken stacks gather. Returns `label`. */
static inline const char *us_broken_label(enum us_end end, char label[US_LABEL_SIZE])
{
    snprintf(label, US_LABEL_SIZE, "[broken: %s]", us_end_name(end));
    return label;
}

/* Null when the recording has no samples. */
static inline const struct us_event *us_shown_event(const struct us_tally *tally)
{
    return tally->event == US_NONE ? NULL : tally->recording->events.items[tally->event];
}

/* The viewer's Kind repeats these numbers. */
enum us_call_kind { US_CALL_USER, US_CALL_KERNEL, US_CALL_JIT, US_CALL_THREAD, US_CALL_BROKEN };

/* Names, binaries and files are numbers of us_calltree.strings, where 0 is "": unknown. */
struct us_call_function {
    uint32_t name, binary;
    enum us_call_kind kind;
    const struct us_label *label; /* the tally's; null for what stands for no code */
    /* Set in the frame that ends the stack of a wait. It is named after the call that waited, as in
     * "read [pipe]", and has that call's kind, binary and line. */
    enum us_wait wait;
};

struct us_call_site {
    uint32_t function;
    uint32_t file, line;
    bool inlined;
    bool guessed;  /* from an unconfirmed frame pointer, or from another sample */
    bool inferred; /* a caller that the stack skips, named by the call to it */
};

struct us_calltree_options {
    bool thread_roots; /* each stack starts with the name of its thread */
    bool marks;        /* inlined, guessed and inferred frames get nodes of their own */
    bool lines;        /* and so does each source line */
    bool without_inlined;
    bool across_builds; /* a function is its name alone, whatever its binary */
};

struct us_calltree {
    struct us_calltree_options options;
    struct us_trie trie; /* its keys index `sites` */
    US_VEC(struct us_call_site) sites;
    US_VEC(struct us_call_function) functions;
    struct us_strings strings;
    struct us_map site_numbers, function_numbers;
};

/* Free the tree after a failure too. False when memory runs out. */
bool us_calltree_init(struct us_calltree *tree, struct us_calltree_options options);
void us_calltree_free(struct us_calltree *tree);

/* Finds or adds a child that stands for no code. US_NONE when memory runs out. */
uint32_t us_calltree_add_marker(struct us_calltree *tree, uint32_t parent, const char *label,
                                enum us_call_kind kind);

/* The same for the frame that ends a wait's stack. `call` is the node of the call that waited; it
 * may be a root. */
uint32_t us_calltree_add_wait(struct us_calltree *tree, uint32_t parent, uint32_t call,
                              enum us_wait wait);

#define US_EVERY_EVENT (US_NONE - 1)

/* Adds the stacks of one event. Returns the innermost node of each of the tally's rows, US_NONE for
 * those of other events, to be freed; null when memory runs out. */
uint32_t *us_calltree_add(struct us_calltree *tree, const struct us_tally *tally, uint32_t event);

/* Merges nodes that differ only in their source lines, and moves `leaves` with them. False when
 * memory runs out. */
bool us_calltree_forget_lines(struct us_calltree *tree, uint32_t *leaves, size_t count);

/* The costs of each node, to be freed, once every tally is added; null when memory runs out. */
struct us_costs *us_calltree_costs(const struct us_calltree *tree, const struct us_tally *tally,
                                   const uint32_t *leaves);

/* Makes the tree of tally->event and returns its costs, as the three calls above do. */
struct us_costs *us_calltree_build(struct us_calltree *tree, const struct us_tally *tally,
                                   struct us_calltree_options options);

/* The costs of each function, to be freed; null when memory runs out. */
struct us_costs *us_calltree_function_costs(const struct us_calltree *tree,
                                            const struct us_costs *costs);

static inline const char *us_calltree_text(const struct us_calltree *tree, uint32_t string)
{
    return tree->strings.all.items[string].text;
}

/* The root has neither a site nor a function. */
static inline const struct us_call_site *us_calltree_site(const struct us_calltree *tree,
                                                          uint32_t node)
{
    return &tree->sites.items[tree->trie.nodes.items[node].key];
}

static inline const struct us_call_function *us_calltree_function(const struct us_calltree *tree,
                                                                  uint32_t node)
{
    return &tree->functions.items[us_calltree_site(tree, node)->function];
}

#endif
