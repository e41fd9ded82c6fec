#include "perfdata/read/magic.h"

#include "source/format.h"

static bool has_at(struct us_bytes bytes, size_t offset, const char *text)
{
    size_t length = strlen(text);
    return bytes.size >= offset + length && memcmp(bytes.data + offset, text, length) == 0;
}

static bool is_text(struct us_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] < ' ' && !(bytes.data[i] && strchr("\t\n\r\033", bytes.data[i])))
            return false;
    return true;
}

/* How many digits end just before `end`. */
static size_t digits_before(struct us_bytes bytes, size_t end)
{
    size_t start = end;
    while (start && bytes.data[start - 1] >= '0' && bytes.data[start - 1] <= '9')
        start--;
    return end - start;
}

static const char *kind_of_text(struct us_bytes text)
{
    static const char script[] = "text, like the output of `perf script`; give the perf.data "
                                 "that it was made from";
    if (has_at(text, 0, "# ========"))
        return script;
    if (has_at(text, 0, "# To display the perf.data header"))
        return "the output of `perf report`; give the perf.data that it was made from";
    for (size_t i = 0; i < text.size; i++) {
        size_t digits = text.data[i] == ':' ? digits_before(text, i) : 0;
        if ((digits == 6 || digits == 9) && digits < i && text.data[i - digits - 1] == '.')
            return script; /* a time stamp */
        if (text.data[i] == '\n' && digits_before(text, i) && memchr(text.data, ';', i))
            return "text, like folded stacks";
    }
    return "text";
}

static const char *kind_of(struct us_bytes start)
{
    static const struct {
        size_t offset;
        const char *magic, *kind;
    } kinds[] = {
        {0, "\177ELF", "an ELF file; give the perf.data that was recorded from it"},
        {257, "ustar", "a tar archive; unpack it and give the perf.data inside"},
        {0, "PK\3\4", "a zip archive; unpack it and give the perf.data inside"},
        {0, "BZh", "compressed with bzip2; decompress it first"},
        {0, "\4\"M\30", "compressed with lz4; decompress it first"},
        {0, "\37\213", "compressed twice; decompress it first"},
        {0, "(\265/\375", "compressed twice; decompress it first"},
        {0, "\3757zXZ", "compressed twice; decompress it first"},
        {0, "DTiJ", "a jitdump file; give the perf.data that was recorded with it"},
        {0, "JiTD", "a jitdump file; give the perf.data that was recorded with it"},
        {0, "\27\10Dtracing", "a trace.dat of trace-cmd"},
        {0, "SIMPLEPERF", "a report of simpleperf; give the perf.data that it was made from"},
        {0, "version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"},
        {0, "\377\376", "UTF-16 text; a shell may have converted it in a redirection"},
        {0, "{", "JSON"},
        {0, "<", "HTML or XML"},
    };
    for (size_t i = 0; i < US_COUNT_OF(kinds); i++)
        if (has_at(start, kinds[i].offset, kinds[i].magic))
            return kinds[i].kind;
    if (!start.size)
        return "empty";
    if (!start.data[0] && memcmp(start.data, start.data + 1, start.size - 1) == 0)
        return "zeros at its start, as a crash while recording may leave";
    return is_text(start) ? kind_of_text(start) : "binary data of an unknown kind";
}

bool us_read_magic(struct us_bytes start, const char *name, struct us_magic *magic,
                   struct us_error *error)
{
    if (start.size > US_MAGIC_PEEK)
        start.size = US_MAGIC_PEEK;
    size_t length = start.size < 8 ? start.size : 8;
    bool little = length && memcmp(start.data, "PERFILE2", length) == 0;
    bool big = length && memcmp(start.data, "2ELIFREP", length) == 0;
    bool first_format = length && memcmp(start.data, "PERFFILE", length) == 0;
    if (!little && !big && !first_format)
        return us_fail(error, US_ERROR_FORMAT, "%s is not a perf.data recording: it is %s", name,
                       kind_of(start));
    struct us_cursor cursor = us_cursor_over(start, big);
    us_cursor_skip(&cursor, 8);
    *magic = (struct us_magic){big, us_read_u64(&cursor)};
    /* The first magic was the same in either byte order. */
    if (first_format && magic->header_size > UINT32_MAX)
        *magic = (struct us_magic){true, __builtin_bswap64(magic->header_size)};
    if (!cursor.failed && magic->header_size < US_PIPE_HEADER_SIZE)
        return us_fail(error, US_ERROR_FORMAT, "%s is damaged at offset 8: its header has no size",
                       name);
    return true;
}
