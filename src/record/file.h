/* The file that a recording goes to. It is written in place, so that it survives the recorder. */
#ifndef US_RECORD_FILE_H
#define US_RECORD_FILE_H

#include "base/error.h"
#include "sys/patience.h"

/* A zeroed one is not open. */
struct us_record_file {
    const char *name; /* for messages */
    int descriptor;
    bool open;
    char *path;     /* null for a stream, which cannot seek */
    char *old_path; /* where an earlier file went, if there was one */
};

/* "-" is standard output. An existing file is set aside, unless another recorder is writing it;
 * the new one is private. */
bool us_record_file_create(struct us_record_file *file, const char *path,
                           struct us_patience patience, struct us_error *error);
/* The recording has begun, so the earlier file now takes the place of PATH.old. A `worthless`
 * one does so only if that place is free. */
bool us_record_file_confirm(struct us_record_file *file, bool worthless, struct us_error *error);
/* Instead of that, where there is an earlier file: gives it this name. */
bool us_record_file_keep_earlier_as(struct us_record_file *file, const char *name,
                                    struct us_error *error);
/* For the finished file. If it has been deleted or moved meanwhile, this fails and says where the
 * recording is. */
bool us_record_file_check(const struct us_record_file *file, struct us_error *error);
/* Gives the finished file another name, even if it has lost its own. */
bool us_record_file_move(const struct us_record_file *file, const char *path,
                         struct us_error *error);
bool us_record_file_close(struct us_record_file *file, struct us_error *error);
/* Instead of confirming: closes and removes it, and brings the earlier file back. */
void us_record_file_undo(struct us_record_file *file);

#endif
