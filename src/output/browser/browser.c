/* What the keys do. */
#include "output/browser/browser.h"

#include "output/browser/state.h"

struct us_browser *us_browser_create(struct us_source_places places, bool is_live)
{
    struct us_browser *browser = calloc(1, sizeof *browser);
    if (browser) {
        browser->places = places;
        browser->is_live = is_live;
        browser->page_count = browser->height = 1;
        browser->event = US_NONE;
    }
    return browser;
}

static void forget_name(struct us_row_name *name)
{
    free(name->first);
    free(name->second);
    *name = (struct us_row_name){0};
}

static bool set_name(struct us_row_name *name, const char *first, const char *second)
{
    struct us_row_name copy = {strdup(first), strdup(second)};
    if (!copy.first || !copy.second)
        forget_name(&copy);
    forget_name(name);
    *name = copy;
    return copy.first;
}

static void drop_page(struct us_browser *browser, size_t index)
{
    struct us_page *page = &browser->pages[index];
    forget_name(&page->subject);
    forget_name(&page->selected);
    memmove(page, page + 1, (--browser->page_count - index) * sizeof *page);
}

void us_browser_destroy(struct us_browser *browser)
{
    if (!browser)
        return;
    us_browser_unload(browser);
    while (browser->page_count)
        drop_page(browser, browser->page_count - 1);
    free(browser);
}

bool us_browser_show(struct us_browser *browser, const struct us_tally *tally)
{
    browser->tally = *tally;
    return us_browser_load_tally(browser);
}

void us_browser_tell(struct us_browser *browser, const char *message)
{
    snprintf(browser->message, sizeof browser->message, "%s", message);
}

static void check_memory(struct us_browser *browser, bool has_memory)
{
    if (!has_memory)
        us_browser_tell(browser, "out of memory");
}

static void reload(struct us_browser *browser)
{
    check_memory(browser, us_browser_load_page(browser));
}

static void open_page(struct us_browser *browser, enum us_page_kind kind, const char *function,
                      const char *binary)
{
    struct us_page page = {.kind = kind};
    if (!set_name(&page.subject, function, binary)) {
        check_memory(browser, false);
        return;
    }
    if (browser->page_count == US_MOST_PAGES)
        drop_page(browser, 1);
    browser->pages[browser->page_count++] = page;
    reload(browser);
}

/* Of the line at `index`; null unless that is what the page lists. */
static const struct us_report_row *row_at(struct us_browser *browser, size_t index)
{
    return index < browser->entries.count && !browser->entries.items[index].heading
               ? &browser->entries.items[index].row
               : NULL;
}

static const struct us_instruction *instruction_at(struct us_browser *browser, size_t index)
{
    const struct us_annotation *annotation = &browser->annotation;
    return index < annotation->rows.count &&
                   annotation->rows.items[index].kind == US_ROW_INSTRUCTION
               ? &annotation->instructions.items[annotation->rows.items[index].item]
               : NULL;
}

static bool select_line(struct us_browser *browser, size_t index)
{
    struct us_page *page = us_last_page(browser);
    const struct us_report_row *row = row_at(browser, index);
    const struct us_instruction *instruction = instruction_at(browser, index);
    if (row)
        check_memory(browser, set_name(&page->selected, row->cells[0].text, row->cells[1].text));
    if (instruction)
        page->address = instruction->address;
    if (row || instruction)
        page->cursor = index;
    return row || instruction;
}

/* To the nearest line that can be selected, at least `distance` away if there is one. */
static void move(struct us_browser *browser, bool down, size_t distance)
{
    struct us_page *page = us_last_page(browser);
    size_t length = us_page_length(browser), from = page->cursor;
    if (!length)
        return;
    size_t room = down ? length - 1 - from : from;
    size_t to = down ? from + (distance < room ? distance : room)
                     : from - (distance < room ? distance : room);
    for (size_t at = to; at < length; at += down ? 1 : SIZE_MAX)
        if (select_line(browser, at))
            return;
    page->top = down ? page->top : 0;
    for (size_t at = to; at < length; at += down ? SIZE_MAX : 1)
        if (select_line(browser, at))
            return;
}

static bool line_matches(struct us_browser *browser, size_t index, const char *search)
{
    const struct us_annotation_row *row = &browser->annotation.rows.items[index];
    const struct us_instruction *instruction = instruction_at(browser, index);
    if (instruction)
        return us_text_matches(instruction->text, search) ||
               (instruction->target_name && us_text_matches(instruction->target_name, search));
    char buffer[US_SOURCE_LINE_SIZE];
    const char *text = row->kind == US_ROW_SOURCE && row->item != US_NONE
                           ? us_source_text_line(&browser->annotation.files.items[row->item].text,
                                                 row->line->line, buffer)
                           : NULL;
    return text && us_text_matches(text, search);
}

/* The next instruction that matches the search; without one, the next cheaper that has a cost. */
static void find_next(struct us_browser *browser)
{
    struct us_page *page = us_last_page(browser);
    size_t length = browser->annotation.rows.count, best = SIZE_MAX, costliest = SIZE_MAX;
    const struct us_instruction *now = instruction_at(browser, page->cursor);
    uint64_t limit = now ? now->costs.total.weight : 0, best_weight = 0, most = 0;
    for (size_t step = 1; step <= length; step++) {
        size_t at = (page->cursor + step) % length;
        if (*page->search && line_matches(browser, at, page->search)) {
            while (at < length && !select_line(browser, at))
                at++;
            return;
        }
        const struct us_instruction *instruction = instruction_at(browser, at);
        uint64_t weight = instruction ? instruction->costs.total.weight : 0;
        if (weight > best_weight && (weight < limit || (weight == limit && at > page->cursor))) {
            best = at;
            best_weight = weight;
        }
        if (weight > most || (weight && weight == most && at < costliest)) {
            costliest = at;
            most = weight;
        }
    }
    if (*page->search)
        us_browser_tell(browser, "nothing matches");
    else
        select_line(browser, best != SIZE_MAX ? best : costliest);
}

static void type(struct us_browser *browser, int key)
{
    struct us_page *page = us_last_page(browser);
    size_t length = strlen(page->search);
    browser->is_typing = key != US_KEY_ENTER && key != US_KEY_ESCAPE;
    if (key == US_KEY_ESCAPE)
        length = 0;
    while (key == US_KEY_BACKSPACE && length && (page->search[--length] & 0xc0) == 0x80) {
    }
    if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof page->search)
        page->search[length++] = (char)key;
    page->search[length] = '\0';
    if (page->kind != US_PAGE_CODE) {
        if (key != US_KEY_ENTER)
            forget_name(&page->selected);
        reload(browser);
    } else if (key == US_KEY_ENTER && length) {
        find_next(browser);
    }
}

/* The sampled function that a call leads to: by its address, else by its name. */
static const struct us_location *find_callee(const struct us_browser *browser,
                                             const struct us_instruction *call, const char *binary)
{
    const struct us_location *by_name = NULL;
    size_t length = strcspn(call->target_name, "@");
    for (size_t i = 0; i < browser->tally.location_count; i++) {
        const struct us_location *location = &browser->tally.locations[i];
        const char *name = us_location_physical(location)->label->name;
        if (!location->binary || !location->has_start)
            continue;
        if (us_location_start(location) == call->target && !call->target_name[length] &&
            strcmp(us_short_path(location->binary->name), binary) == 0)
            return location;
        if (strncmp(name, call->target_name, length) == 0 && !name[length])
            by_name = location;
    }
    return by_name;
}

static void follow(struct us_browser *browser)
{
    struct us_page *page = us_last_page(browser);
    const struct us_instruction *branch = instruction_at(browser, page->cursor);
    if (branch && branch->target_name) {
        const struct us_location *callee = find_callee(browser, branch, page->subject.second);
        if (callee)
            open_page(browser, US_PAGE_CODE, us_location_physical(callee)->label->text,
                      us_short_path(callee->binary->name));
        else
            us_browser_tell(browser, "that function has no samples");
        return;
    }
    for (size_t i = 0; branch && branch->target && i < browser->annotation.rows.count; i++)
        if (instruction_at(browser, i) && instruction_at(browser, i)->address == branch->target)
            select_line(browser, i);
}

/* Opens a page about the selected function; from a page of code, about its own. */
static void open_selected(struct us_browser *browser, enum us_page_kind kind)
{
    struct us_page *page = us_last_page(browser);
    const struct us_report_row *row = row_at(browser, page->cursor);
    if (page->kind == US_PAGE_CODE) {
        if (kind != US_PAGE_CODE)
            open_page(browser, kind, page->subject.first, page->subject.second);
    } else if (row && (page->kind != US_PAGE_TABLE || browser->key == US_BY_FUNCTION)) {
        select_line(browser, page->cursor);
        open_page(browser, kind, row->cells[0].text, row->cells[1].text);
    } else if (row && browser->key == US_BY_BINARY) {
        snprintf(page->search, sizeof page->search, "%s", us_short_path(row->cells[0].text));
        browser->key = US_BY_FUNCTION;
        forget_name(&page->selected);
        reload(browser);
    }
}

static void go_back(struct us_browser *browser)
{
    struct us_page *page = us_last_page(browser);
    if (*page->search)
        page->search[0] = '\0';
    else if (browser->page_count > 1)
        drop_page(browser, browser->page_count - 1);
    reload(browser);
}

static void show_next_event(struct us_browser *browser)
{
    uint32_t first = US_NONE, next = US_NONE;
    for (size_t i = 0; i < browser->tally.rows.count; i++) {
        uint32_t event = browser->tally.rows.items[i].event;
        first = event < first ? event : first;
        next = event > browser->tally.event && event < next ? event : next;
    }
    browser->event = next != US_NONE ? next : first;
    check_memory(browser, us_browser_load_tally(browser));
}

/* Returns whether the key was one of those that change what is listed. */
static bool change_setting(struct us_browser *browser, int key)
{
    struct us_page *page = us_last_page(browser);
    if (key == 's' && page->kind == US_PAGE_CODE) {
        browser->no_source = !browser->no_source;
    } else if (key == 's') {
        browser->order = (browser->order + 1) % (US_BY_NAME + 1);
    } else if (key == 'g' && page->kind == US_PAGE_TABLE) {
        browser->key = browser->key == US_BY_FUNCTION ? US_BY_BINARY
                       : browser->key == US_BY_BINARY ? US_BY_THREAD
                       : browser->key == US_BY_THREAD ? US_BY_PROCESS
                                                      : US_BY_FUNCTION;
    } else {
        return false;
    }
    forget_name(&page->selected);
    return true;
}

static bool scroll(struct us_browser *browser, int key)
{
    bool down = key == US_KEY_DOWN || key == 'j' || key == US_KEY_PAGE_DOWN || key == US_KEY_END;
    size_t distance = key == US_KEY_UP || key == US_KEY_DOWN || key == 'j' || key == 'k' ? 1
                      : key == US_KEY_PAGE_UP || key == US_KEY_PAGE_DOWN ? browser->height
                      : key == US_KEY_HOME || key == US_KEY_END          ? SIZE_MAX
                                                                         : 0;
    if (distance)
        move(browser, down, distance);
    return distance;
}

static enum us_wish act(struct us_browser *browser, int key)
{
    struct us_page *page = us_last_page(browser);
    switch (key) {
    case 'q':
        return US_WISH_QUIT;
    case 'p':
    case ' ':
        return US_WISH_PAUSE;
    case 'z':
        return US_WISH_CLEAR;
    case 'w':
        return US_WISH_SAVE;
    case US_KEY_ENTER:
    case US_KEY_RIGHT:
        if (page->kind == US_PAGE_CODE)
            follow(browser);
        else
            open_selected(browser, US_PAGE_CALLS);
        break;
    case 'a':
    case 'c':
        open_selected(browser, key == 'a' ? US_PAGE_CODE : US_PAGE_CALLS);
        break;
    case US_KEY_ESCAPE:
    case US_KEY_LEFT:
    case US_KEY_BACKSPACE:
        go_back(browser);
        break;
    case '/':
        browser->is_typing = true;
        page->search[0] = '\0';
        reload(browser);
        break;
    case 'n':
        find_next(browser);
        break;
    case 'e':
        show_next_event(browser);
        break;
    case 't':
        browser->full_names = !browser->full_names;
        break;
    default:
        browser->shows_help = key == '?' || key == 'h';
    }
    return US_WISH_NONE;
}

enum us_wish us_browser_press(struct us_browser *browser, int key)
{
    browser->message[0] = '\0';
    if (browser->shows_help) {
        browser->shows_help = false;
    } else if (scroll(browser, key == 'j' || key == 'k' ? key * !browser->is_typing : key)) {
        browser->is_typing = false;
    } else if (browser->is_typing) {
        type(browser, key);
    } else if (change_setting(browser, key)) {
        reload(browser);
    } else {
        return act(browser, key);
    }
    return US_WISH_NONE;
}
