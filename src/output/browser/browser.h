/* A tally, browsed in a terminal: keys in, screens of text out. It does no I/O of its own. */
#ifndef US_OUTPUT_BROWSER_BROWSER_H
#define US_OUTPUT_BROWSER_BROWSER_H

#include "analysis/source_text.h"
#include "output/text/terminal.h"

/* A key is a byte, or one of these. */
enum us_key {
    US_KEY_UP = 256,
    US_KEY_DOWN,
    US_KEY_LEFT,
    US_KEY_RIGHT,
    US_KEY_PAGE_UP,
    US_KEY_PAGE_DOWN,
    US_KEY_HOME,
    US_KEY_END,
    US_KEY_ENTER,
    US_KEY_ESCAPE,
    US_KEY_BACKSPACE,
};

/* What a key asks of the caller. */
enum us_wish { US_WISH_NONE, US_WISH_QUIT, US_WISH_PAUSE, US_WISH_CLEAR, US_WISH_SAVE };

struct us_browser;

/* Null when memory runs out. The places are borrowed. */
struct us_browser *us_browser_create(struct us_source_places places, bool is_live);
void us_browser_destroy(struct us_browser *browser);

/* Shows a finished tally that has every address apart, and keeps the user's place. After the tally
 * changes, call this before anything else. False when memory runs out. */
bool us_browser_show(struct us_browser *browser, const struct us_tally *tally);
enum us_wish us_browser_press(struct us_browser *browser, int key);
/* A message, which stays until the next key. */
void us_browser_tell(struct us_browser *browser, const char *message);

/* Writes `terminal->row_limit` lines. `status` ends the first. */
void us_browser_draw(struct us_browser *browser, const struct us_terminal *terminal,
                     const char *status);

#endif
