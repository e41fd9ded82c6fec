/* What the browser shows, and where the user is. Places are kept by name, since a live tally
 * numbers everything anew at each refresh. */
#ifndef US_OUTPUT_BROWSER_STATE_H
#define US_OUTPUT_BROWSER_STATE_H

#include "analysis/annotate/annotation.h"
#include "output/text/report/parts.h"

enum { US_MOST_PAGES = 64, US_SEARCH_SIZE = 128 };

enum us_page_kind { US_PAGE_TABLE, US_PAGE_CALLS, US_PAGE_CODE };
enum us_order { US_BY_SELF, US_BY_TOTAL, US_BY_NAME };

/* A row's two cells, copied. Both are null, or neither. */
struct us_row_name {
    char *first, *second;
};

struct us_page {
    enum us_page_kind kind;
    struct us_row_name subject; /* the function, on the later pages */
    size_t cursor, top;
    /* What the cursor follows once the user has moved it: a row's name, or an address. */
    struct us_row_name selected;
    uint64_t address;
    char search[US_SEARCH_SIZE];
};

/* A line of a table or of a function's calls. */
struct us_list_entry {
    const char *heading; /* if not null, the line is only that */
    struct us_report_row row;
};

struct us_browser {
    struct us_source_places places;
    bool is_live;
    struct us_page pages[US_MOST_PAGES];
    size_t page_count;
    enum us_order order;
    enum us_report_key key;
    uint32_t event; /* that the user chose; else US_NONE */
    bool full_names, no_source, is_typing, shows_help;
    size_t height; /* of the list, when it was last drawn */
    char message[1024];

    /* Of the tally. */
    struct us_tally tally; /* a view of the caller's, with the chosen event */
    struct us_report report;

    /* Of the last page. */
    US_VEC(struct us_list_entry) entries;
    struct us_arena texts;
    struct us_costs subject_costs;
    struct us_annotation annotation;
    char obstacle[1024]; /* why it is empty */
};

static inline struct us_page *us_last_page(struct us_browser *browser)
{
    return &browser->pages[browser->page_count - 1];
}

static inline size_t us_page_length(struct us_browser *browser)
{
    return us_last_page(browser)->kind == US_PAGE_CODE ? browser->annotation.rows.count
                                                       : browser->entries.count;
}

/* These make the parts of the tally and of the last page again; false when memory runs out. */
bool us_browser_load_tally(struct us_browser *browser);
bool us_browser_load_page(struct us_browser *browser);
void us_browser_unload(struct us_browser *browser);

/* Ignores case unless `wanted` holds a capital. */
bool us_text_matches(const char *text, const char *wanted);

#endif
