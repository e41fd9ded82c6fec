#include "record/tracing.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void put_string(FILE *out, const char *text, size_t length)
{
    fwrite(text, 1, length, out);
    fputc('\0', out);
}

static void put_u32(FILE *out, uint32_t value)
{
    fwrite(&value, sizeof value, 1, out);
}

static void put_u64(FILE *out, uint64_t value)
{
    fwrite(&value, sizeof value, 1, out);
}

static bool put_file(FILE *out, const char *tracing, const char *name, const char *suffix,
                     struct us_error *error)
{
    size_t size;
    char *text = us_system_file(&size, "%s/events/%s%s", tracing, name, suffix);
    if (!text)
        return us_fail_errno(error, "cannot read %s/events/%s%s", tracing, name, suffix);
    put_u64(out, size);
    fwrite(text, 1, size, out);
    free(text);
    return true;
}

static bool put_sections(FILE *out, const char *tracing, const struct us_event_specs *specs,
                         uint32_t tracepoints, struct us_error *error)
{
    static const char magic_and_version[] = "\x17\x08\x44tracing0.6";
    fwrite(magic_and_version, sizeof magic_and_version, 1, out);
    fputc(US_HOST_BIG_ENDIAN, out);
    fputc(sizeof(long), out);
    put_u32(out, (uint32_t)sysconf(_SC_PAGESIZE));
    static const char *const headers[] = {"header_page", "header_event"};
    for (size_t i = 0; i < US_COUNT_OF(headers); i++) {
        put_string(out, headers[i], strlen(headers[i]));
        if (!put_file(out, tracing, headers[i], "", error))
            return false;
    }
    put_u32(out, 0); /* ftrace's own formats */

    /* A system may be named more than once, so each tracepoint gets its own. */
    put_u32(out, tracepoints);
    for (size_t i = 0; i < specs->count; i++) {
        const char *tracepoint = specs->items[i].tracepoint;
        if (!*tracepoint)
            continue;
        put_string(out, tracepoint, strcspn(tracepoint, "/"));
        put_u32(out, 1);
        if (!put_file(out, tracing, tracepoint, "/format", error))
            return false;
    }
    put_u32(out, 0); /* kernel symbols */
    /* The strings that some tracepoints hold only the addresses of. */
    size_t size;
    char *strings = us_system_file(&size, "%s/printk_formats", tracing);
    put_u32(out, strings ? (uint32_t)size : 0);
    if (strings)
        fwrite(strings, 1, size, out);
    free(strings);
    put_u64(out, 0); /* task names */
    return true;
}

bool us_tracing_data(const char *tracing, const struct us_event_specs *specs, char **data,
                     size_t *size, struct us_error *error)
{
    *data = NULL;
    *size = 0;
    uint32_t tracepoints = 0;
    for (size_t i = 0; i < specs->count; i++)
        tracepoints += *specs->items[i].tracepoint != '\0';
    if (!tracepoints)
        return true;
    FILE *out = open_memstream(data, size);
    if (!out)
        return us_fail_memory(error);
    bool ok = put_sections(out, tracing, specs, tracepoints, error) &&
              (!ferror(out) || us_fail_memory(error));
    if (fclose(out) && ok)
        ok = us_fail_memory(error);
    if (!ok) {
        free(*data);
        *data = NULL;
    }
    return ok;
}
