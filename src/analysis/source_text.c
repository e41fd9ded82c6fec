#include "analysis/source_text.h"

#include "analysis/function_name.h"
#include "object/details.h"

#include <ctype.h>

/* libiberty's, which installs no header for it. */
void *md5_buffer(const char *buffer, size_t length, void *sum);

enum { TAB_STOP = 4, MD5_SIZE = 16 };

static const char byte_order_mark[] = "\xef\xbb\xbf";

/* What the binary says of the file. */
struct evidence {
    struct us_source_stamp stamp;
    uint32_t last_line;
    uint32_t name_line; /* where the function's name stands; or zero */
    char name[US_LABEL_SIZE];
};

static bool index_lines(struct us_source_text *text)
{
    struct us_bytes bytes = text->file.bytes;
    size_t mark = strlen(byte_order_mark);
    size_t at = bytes.size >= mark && memcmp(bytes.data, byte_order_mark, mark) == 0 ? mark : 0;
    while (at < bytes.size) {
        if (!us_vec_push(&text->starts, at))
            return false;
        const uint8_t *end = memchr(bytes.data + at, '\n', bytes.size - at);
        at = end ? (size_t)(end - bytes.data) + 1 : bytes.size;
    }
    return true;
}

/* Without its end. */
static struct us_bytes line_bytes(const struct us_source_text *text, size_t index)
{
    const uint8_t *start = text->file.bytes.data + text->starts.items[index];
    size_t end =
        index + 1 < text->starts.count ? text->starts.items[index + 1] : text->file.bytes.size;
    size_t size = end - text->starts.items[index];
    size -= start[size - 1] == '\n';
    return (struct us_bytes){start, size - (size && start[size - 1] == '\r')};
}

/* A checkout may have changed the ends of lines, which moves none of them. */
static bool has_checksum(const struct us_source_text *text, struct us_bytes md5)
{
    static const char *const line_ends[] = {"\n", "\r\n"};
    uint32_t sum[MD5_SIZE / sizeof(uint32_t)];
    md5_buffer((const char *)text->file.bytes.data, text->file.bytes.size, sum);
    char *copy = malloc(text->file.bytes.size + 2 * text->starts.count);
    for (size_t i = 0; copy && i < US_COUNT_OF(line_ends) && memcmp(sum, md5.data, MD5_SIZE) != 0;
         i++) {
        char *end = copy;
        for (size_t index = 0; index < text->starts.count; index++) {
            struct us_bytes line = line_bytes(text, index);
            end = mempcpy(mempcpy(end, line.data, line.size), line_ends[i], strlen(line_ends[i]));
        }
        md5_buffer(copy, (size_t)(end - copy), sum);
    }
    free(copy);
    return memcmp(sum, md5.data, MD5_SIZE) == 0;
}

/* The time of a copy says nothing, so there the function must stand where the binary puts it. */
static enum us_source_state judge(const struct us_source_text *text,
                                  const struct evidence *evidence, bool is_copy)
{
    if (evidence->stamp.md5.size)
        return has_checksum(text, evidence->stamp.md5) ? US_SOURCE_FOUND : US_SOURCE_CHANGED;
    if (text->starts.count < evidence->last_line)
        return US_SOURCE_CHANGED;
    bool is_newer = evidence->stamp.built && text->file.facts.modified > evidence->stamp.built;
    if (!is_copy)
        return is_newer ? US_SOURCE_NEWER : US_SOURCE_FOUND;
    char buffer[US_SOURCE_LINE_SIZE];
    const char *line = us_source_text_line(text, evidence->name_line, buffer);
    return is_newer && evidence->name_line && (!line || !strstr(line, evidence->name))
               ? US_SOURCE_CHANGED
               : US_SOURCE_FOUND;
}

/* The last word of a name, if the source must spell it so. */
static bool find_last_word(char word[US_LABEL_SIZE], const char *name)
{
    char *bare = malloc(strlen(name) + 1);
    if (!bare)
        return false;
    size_t end = strlen(us_short_name(bare, name));
    end -= end > 2 && strcmp(bare + end - 2, "<>") == 0 ? 2 : 0;
    size_t start = end;
    while (start && (isalnum((unsigned char)bare[start - 1]) || bare[start - 1] == '_'))
        start--;
    bool found = start < end && end - start < US_LABEL_SIZE && (!start || bare[start - 1] == ':');
    if (found)
        *(char *)mempcpy(word, bare + start, end - start) = '\0';
    free(bare);
    return found;
}

static struct evidence gather(const struct us_tally *tally, const struct us_location *location,
                              const struct us_line *line)
{
    struct us_object *object = location->binary->object;
    struct evidence evidence = {0};
    if (object)
        evidence.stamp = us_object_source_stamp(object, location->code, line->file);
    /* The binary may be a later copy, but it was built before it was recorded. */
    struct stat status;
    if (stat(tally->recording->name, &status) == 0 && S_ISREG(status.st_mode)) {
        int64_t recorded = us_file_nanoseconds(status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
        if (!evidence.stamp.built || recorded < evidence.stamp.built)
            evidence.stamp.built = recorded;
    }
    struct us_origin origin;
    struct us_origin_query query = {.level = (size_t)(us_location_physical(location) - line)};
    if (object && !*line->label->aliases &&
        us_object_origin(object, location->code, query, &origin) && origin.file &&
        strcmp(origin.file, line->file) == 0 && find_last_word(evidence.name, line->label->name))
        evidence.name_line = origin.line;
    return evidence;
}

static bool try_place(struct us_source_text *text, const struct evidence *evidence,
                      const char *folder, const char *path)
{
    char name[PATH_MAX];
    if (text->state == US_SOURCE_FOUND ||
        !us_path(name, "%s%s%s", folder, *folder ? "/" : "", path) ||
        !us_file_map(&text->file, NULL, name))
        return true;
    bool indexed = index_lines(text);
    enum us_source_state state =
        indexed && text->file.bytes.size ? judge(text, evidence, *folder) : US_SOURCE_MISSING;
    text->state = state > text->state ? state : text->state;
    if (state != US_SOURCE_FOUND)
        us_source_text_close(text);
    return indexed;
}

/* A class knows only its package and the name of its file. */
static bool try_java_folders(struct us_source_text *text, const struct evidence *evidence,
                             const char *project, const char *file)
{
    static const char *const usual[] = {"src/main/java", "src/main/kotlin", "src/main/scala",
                                        "src/test/java", "src"};
    char path[PATH_MAX];
    for (size_t i = 0; i < US_COUNT_OF(usual); i++)
        if (us_path(path, "%s/%s/%s", project, usual[i], file) &&
            !try_place(text, evidence, "", path))
            return false;
    return true;
}

bool us_source_text_open(struct us_source_text *text, const struct us_tally *tally,
                         const struct us_location *location, const struct us_line *line,
                         uint32_t last_line, struct us_source_places places)
{
    *text = (struct us_source_text){0};
    if (!line->file || !(location->interpreted || (location->binary && location->binary->object)))
        return true;
    struct evidence evidence = gather(tally, location, line);
    evidence.last_line = last_line;
    for (const char *end = line->file; places.folder && end && *end; end = strchr(end + 1, '/'))
        if (!try_place(text, &evidence, places.folder, end))
            return false;
    if (location->interpreted && location->interpreted->language == US_LANGUAGE_JAVA &&
        !try_java_folders(text, &evidence, places.folder ? places.folder : ".", line->file))
        return false;
    return (!places.symfs || try_place(text, &evidence, places.symfs, line->file)) &&
           try_place(text, &evidence, "", line->file);
}

void us_source_text_close(struct us_source_text *text)
{
    us_file_close(&text->file);
    us_vec_free(&text->starts);
}

const char *us_source_text_line(const struct us_source_text *text, uint64_t number,
                                char buffer[US_SOURCE_LINE_SIZE])
{
    if (!number || number > text->starts.count)
        return NULL;
    struct us_bytes line = line_bytes(text, (size_t)number - 1);
    size_t length = 0;
    for (size_t i = 0; i < line.size && length + TAB_STOP < US_SOURCE_LINE_SIZE; i++) {
        uint8_t byte = line.data[i];
        do
            buffer[length++] = (char)(byte == '\t' || byte == '\0' ? ' ' : byte);
        while (byte == '\t' && length % TAB_STOP);
    }
    buffer[length] = '\0';
    return buffer;
}

const char *us_source_trouble(enum us_source_state state)
{
    static const char *const texts[] = {
        [US_SOURCE_MISSING] = "is not here: give --source-dir",
        [US_SOURCE_NEWER] = "was changed after the build: give the version that was built with "
                            "--source-dir",
        [US_SOURCE_CHANGED] = "is not the one that was compiled, or changed after the build: give "
                              "that one with --source-dir",
        [US_SOURCE_FOUND] = ""};
    return texts[state];
}
