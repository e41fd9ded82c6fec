#include "output/text/report/source_file.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum { TAB_STOP = 4 };

static FILE *open_regular(const char *folder, const char *path)
{
    char name[PATH_MAX];
    struct stat status;
    int length = snprintf(name, sizeof name, "%s%s%s", folder, *folder ? "/" : "", path);
    /* Files under /proc claim to be regular and empty, and reading some of them never ends. */
    if (length >= PATH_MAX || stat(name, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size == 0)
        return NULL;
    return fopen(name, "re");
}

bool us_source_file_open(struct us_source_file *file, const char *path, const char *folder,
                         const char *symfs)
{
    *file = (struct us_source_file){0};
    for (const char *end = path; folder && end && *end && !file->stream; end = strchr(end + 1, '/'))
        file->stream = open_regular(folder, end);
    if (!file->stream && symfs)
        file->stream = open_regular(symfs, path);
    if (!file->stream)
        file->stream = open_regular("", path);
    return file->stream;
}

static bool read_line(struct us_source_file *file)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    int byte = getc_unlocked(file->stream);
    if (byte == EOF)
        return false;
    size_t length = 0;
    for (; byte != EOF && byte != '\n'; byte = getc_unlocked(file->stream)) {
        if (byte == '\r' || length + TAB_STOP >= sizeof file->text)
            continue;
        do
            file->text[length++] = (char)(byte == '\t' || byte == '\0' ? ' ' : byte);
        while (byte == '\t' && length % TAB_STOP);
        if (file->line == 0 && length == strlen(byte_order_mark) &&
            memcmp(file->text, byte_order_mark, length) == 0)
            length = 0;
    }
    file->text[length] = '\0';
    file->line++;
    return true;
}

bool us_source_file_seek(struct us_source_file *file, uint64_t line)
{
    while (file->stream && file->line < line)
        if (!read_line(file))
            return false;
    return file->stream;
}

void us_source_file_close(struct us_source_file *file)
{
    if (file->stream)
        fclose(file->stream);
    file->stream = NULL;
}
