/* Writes live steps into one file after another, each of which stands alone. */
#ifndef US_SESSION_RECALL_H
#define US_SESSION_RECALL_H

#include "record/roster.h"
#include "session/step_writer.h"

/* Start it zeroed, and call us_roster_start_file() for each file. */
struct us_recall {
    struct us_roster roster;
    struct us_encoder records;
};

/* Writes the step, after whatever its file has yet to be told of its task. While no file is open,
 * it only takes note. */
bool us_recall_write(struct us_recall *recall, struct us_step_writer *out,
                     const struct us_step *step, struct us_error *error);
void us_recall_free(struct us_recall *recall);

#endif
