#include "record/rotated_files.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

char *us_rotated_files_name(struct us_rotated_files *files, uint64_t time)
{
    uint64_t stamp = time / 10000000; /* hundredths of a second */
    for (stamp = stamp > files->last_stamp ? stamp : files->last_stamp + 1;; stamp++) {
        time_t seconds = (time_t)(stamp / 100);
        struct tm local = {0};
        char date[32], *name;
        localtime_r(&seconds, &local);
        strftime(date, sizeof date, "%Y%m%d%H%M%S", &local);
        if (asprintf(&name, "%s.%s%02u", files->path, date, (unsigned)(stamp % 100)) < 0)
            return NULL;
        files->last_stamp = stamp;
        if (access(name, F_OK))
            return name;
        free(name);
    }
}

bool us_rotated_files_add(struct us_rotated_files *files, char *path, uint64_t size)
{
    if (!us_vec_push(&files->files, (struct us_rotated_file){path, size})) {
        free(path);
        return false;
    }
    files->bytes += size;
    return true;
}

void us_rotated_files_prune(struct us_rotated_files *files, uint64_t more)
{
    struct us_rotated_file *all = files->files.items;
    bool capped = files->max_files || files->max_bytes;
    size_t count = files->files.count, gone = 0;
    for (; gone + 1 < count && (!capped || (files->max_files && count - gone > files->max_files) ||
                                (files->max_bytes && files->bytes + more > files->max_bytes));
         gone++) {
        /* Without a cap there is only no need to remember it. */
        if (capped)
            unlink(all[gone].path);
        free(all[gone].path);
        files->bytes -= all[gone].size;
    }
    if (gone)
        memmove(all, all + gone, (count - gone) * sizeof *all);
    files->files.count -= gone;
}

void us_rotated_files_free(struct us_rotated_files *files)
{
    for (size_t i = 0; i < files->files.count; i++)
        free(files->files.items[i].path);
    us_vec_free(&files->files);
}
