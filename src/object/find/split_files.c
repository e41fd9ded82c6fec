#include "object/find/split_files.h"

#include "object/find/find.h"

#include <inttypes.h>

/* Where an archive keeps split units, by their id. */
#define SEALED_SPLIT ".split/%016" PRIx64

static struct us_elf *open_elf(struct us_finder *finder, const char *path)
{
    struct us_file file;
    return us_file_map(&file, finder->options.symfs, path)
               ? us_elf_open(&file, path, &finder->diagnostics)
               : NULL;
}

static struct us_elf *find_supplement(void *context, const struct us_elf *user, const char *path,
                                      const struct us_build_id *id)
{
    return us_find_supplement(((struct us_object *)context)->finder, user, path, id);
}

static struct us_elf *find_package(void *context)
{
    const struct us_object *object = context;
    const char *binary = object->key.path;
    char path[PATH_MAX];
    struct us_elf *elf = us_path(path, "%.*s.dwp", (int)us_undeleted_length(binary), binary)
                             ? open_elf(object->finder, path)
                             : NULL;
    if (elf)
        us_finder_note_file(object->finder, path, elf->bytes);
    return elf;
}

/* In an archive, where the compiler wrote it, or else beside the binary. */
static void find_split_file(void *context, uint64_t id, const char *folder, const char *name,
                            bool (*take)(void *taker, struct us_elf *elf), void *taker)
{
    const struct us_object *object = context;
    const char *binary = object->key.path;
    char places[3][PATH_MAX];
    bool named[] = {
        us_path(places[0], SEALED_SPLIT, id) && object->finder->options.sealed,
        name[0] == '/' || !folder ? us_path(places[1], "%s", name)
                                  : us_path(places[1], "%s/%s", folder, name),
        us_path(places[2], "%.*s%s", (int)(us_base_name(binary) - binary), binary,
                us_base_name(name)),
    };
    for (size_t i = 0; i < US_COUNT_OF(named); i++) {
        struct us_elf *elf = named[i] ? open_elf(object->finder, places[i]) : NULL;
        if (elf && take(taker, elf)) {
            us_finder_note_file(object->finder, places[0], elf->bytes);
            return;
        }
    }
}

struct us_dwarf_host us_dwarf_host_of(struct us_object *object)
{
    return (struct us_dwarf_host){object, &object->finder->diagnostics, find_supplement,
                                  find_package, find_split_file};
}
