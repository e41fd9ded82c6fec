#include "object/find/find.h"

#include "elfio/inflate.h"
#include "object/find/debuginfod.h"
#include "object/find/live.h"
#include "object/find/vdso.h"
#include "object/own_id.h"

#include <dirent.h>
#include <errno.h>
#include <libdeflate.h>
#include <unistd.h>

#define DEBUG_FOLDER "/usr/lib/debug"

/* How much a candidate has of what is wanted. */
enum worth { USELESS, PARTIAL, COMPLETE };

struct search {
    struct us_finder *finder;
    const struct us_object_key *key;
    struct us_build_id id;
    const struct us_elf *binary; /* whose debug file is wanted */
    uint32_t checksum;           /* from .gnu_debuglink, for a binary without a build id */
    enum worth (*judge)(const struct search *search, const struct us_elf *elf);
    uint64_t member_offset; /* of the next candidate */
    struct us_elf *best;
    enum worth worth;
    bool is_vouched_for;  /* the candidate is a copy that was filed under a content id */
    bool rejected;        /* the last candidate exists, but is no use */
    char place[PATH_MAX]; /* of `best`, below its root */
};

/* Old recorders pad ids of 8 or 16 bytes to 20, but files are kept under the true id. */
static struct us_build_id unpadded(struct us_build_id id)
{
    static const uint8_t zeros[US_BUILD_ID_MAX];
    for (uint8_t size = 8; size < id.size; size += 8)
        if (!memcmp(id.bytes + size, zeros, US_BUILD_ID_MAX - size))
            id.size = size;
    return id;
}

static bool map_cached(const struct us_finder *finder, const struct us_build_id *id,
                       const char *suffix, unsigned cache, struct us_file *file,
                       char name[PATH_MAX])
{
    const char *symfs = finder->options.symfs, *folder = finder->options.buildid_dir;
    char entry[PATH_MAX];
    if (!us_build_id_path(entry, id, suffix))
        return false;
    if (cache == 0)
        return folder && us_path(name, "%s/%s", folder, entry) && us_file_map(file, NULL, name);
    return symfs && us_path(name, "%s/%s", cache == 1 ? "" : "/.debug", entry) &&
           us_file_map(file, symfs, name);
}

enum { CACHES = 3 };

bool us_find_cached(const struct us_finder *finder, const struct us_build_id *id, const char *leaf,
                    struct us_file *file)
{
    char name[PATH_MAX], suffix[PATH_MAX];
    for (unsigned cache = 0; cache < CACHES && us_path(suffix, "/%s", leaf); cache++)
        if (map_cached(finder, id, suffix, cache, file, name) ||
            map_cached(finder, id, "", cache, file, name))
            return true;
    return false;
}

/* This and the other try_ functions return true when the search is over. */
static bool try_file(struct search *search, struct us_file *file, const char *place)
{
    struct us_elf *elf =
        us_elf_open_member(file, search->member_offset, place, &search->finder->diagnostics);
    enum worth worth = elf ? search->judge(search, elf) : USELESS;
    search->rejected = worth == USELESS;
    if (worth > search->worth && us_path(search->place, "%s", place)) {
        us_elf_close(search->best);
        search->best = elf;
        search->worth = worth;
    } else {
        us_elf_close(elf);
    }
    return search->worth == COMPLETE;
}

static bool try_under(struct search *search, const char *root, const char *path)
{
    struct us_file file;
    search->rejected = false;
    if (us_file_map(&file, root, path))
        return try_file(search, &file, path);
    if (errno == ENOMEM)
        us_no_memory(&search->finder->diagnostics);
    else if (errno != ENOENT && errno != ENOTDIR && errno != ENODEV && errno != EISDIR &&
             errno != ENAMETOOLONG && !search->finder->options.live)
        us_warn(&search->finder->diagnostics.warnings, "cannot read %s%s: %s", root ? root : "",
                path, strerror(errno));
    return false;
}

static bool try_path(struct search *search, const char *path)
{
    return try_under(search, search->finder->options.symfs, path);
}

/* Old caches have the file itself where new ones have its folder. */
static bool try_caches(struct search *search, const char *suffix)
{
    const struct us_build_id ids[] = {search->id, unpadded(search->id)};
    for (size_t i = 0; i < (ids[0].size == ids[1].size ? 1U : 2U); i++) {
        for (unsigned cache = 0; cache < CACHES; cache++) {
            struct us_file file;
            char name[PATH_MAX];
            if (!map_cached(search->finder, &ids[i], suffix, cache, &file, name) &&
                !map_cached(search->finder, &ids[i], "", cache, &file, name))
                continue;
            search->is_vouched_for = us_is_content_id(&search->id);
            bool found = try_file(search, &file, name);
            search->is_vouched_for = false;
            if (found)
                return true;
        }
    }
    return false;
}

/* A recording has room for 20 bytes of an id, but the file is named after all of it. */
static bool try_longer_ids(struct search *search, const char *root, char path[PATH_MAX],
                           const char *suffix)
{
    char *start = strrchr(path, '/');
    *start++ = '\0';
    size_t known = strlen(start) - strlen(suffix);
    int fd = us_folder_open(root, path);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    bool found = false;
    char longer[PATH_MAX];
    for (const struct dirent *entry; !found && (entry = readdir(listing));) {
        size_t digits = strspn(entry->d_name, "0123456789abcdef");
        found = digits > known && !strncmp(entry->d_name, start, known) &&
                !strcmp(entry->d_name + digits, suffix) &&
                us_path(longer, "%s/%s", path, entry->d_name) && try_under(search, root, longer);
    }
    closedir(listing);
    return found;
}

static bool try_debug_folder(struct search *search, const char *root, const char *suffix)
{
    struct us_build_id id = unpadded(search->id);
    char entry[PATH_MAX], path[PATH_MAX];
    return !us_is_own_id(&id) && us_build_id_path(entry, &id, suffix) &&
           us_path(path, DEBUG_FOLDER "/%s", entry) &&
           (try_under(search, root, path) ||
            (id.size == US_BUILD_ID_MAX && try_longer_ids(search, root, path, suffix)));
}

static bool try_server(struct search *search, const char *what)
{
    struct us_build_id id = unpadded(search->id);
    struct us_bytes whole = search->binary ? us_elf_note(search->binary, "GNU", NT_GNU_BUILD_ID)
                                           : (struct us_bytes){id.bytes, id.size};
    char path[PATH_MAX];
    return !us_is_own_id(&id) && us_debuginfod_fetch(search->finder, whole, what, path) &&
           try_under(search, NULL, path);
}

/* Under its build id where it has one, since other places depend on this machine. */
static struct us_elf *finish(struct search *search, const char *suffix)
{
    char path[PATH_MAX];
    if (search->best)
        us_finder_note_file(search->finder,
                            us_build_id_path(path, &search->id, suffix) ? path : search->place,
                            search->best->bytes);
    return search->best;
}

static enum worth judge_binary(const struct search *search, const struct us_elf *elf)
{
    const struct us_object_key *key = search->key;
    bool wants_code = key->kind == US_OBJECT_FILE || key->kind == US_OBJECT_VDSO;
    bool fits = search->is_vouched_for ? us_content_id_size(&search->id) == elf->bytes.size
                                       : us_binary_fits(elf, key);
    return fits && (!wants_code || us_elf_has_code(elf)) ? COMPLETE : USELESS;
}

/* `path` is the recorded one, without " (deleted)". */
static bool try_recorded_path(struct search *search, const char *path)
{
    /* What has taken the place of a deleted file can only be the same if its id says so; and a
     * live file that could not be captured is not known to be this one. */
    if (path[0] != '/' || (!search->id.size &&
                           (search->finder->options.live || strcmp(path, search->key->path) != 0)))
        return false;
    search->member_offset = search->key->member_offset;
    bool found = try_path(search, path);
    search->member_offset = 0;
    return found;
}

/* This machine's; or in an archive, the one that it lent to a recording without an id. */
static bool try_own_vdso(struct search *search)
{
    if (search->finder->options.sealed)
        return !search->id.size && try_path(search, US_SEALED_VDSO);
    struct us_bytes own = us_own_vdso();
    if ((!search->id.size && !search->key->kernel_still_runs) ||
        !try_file(search, &(struct us_file){.bytes = own}, "[vdso]"))
        return false;
    if (!search->id.size)
        us_finder_note_file(search->finder, US_SEALED_VDSO, own);
    return true;
}

struct us_found_file us_find_vdso(struct us_finder *finder, const struct us_object_key *key)
{
    struct search search = {finder, key, key->build_id, .judge = judge_binary};
    if (!try_caches(&search, "/vdso") && !try_own_vdso(&search) &&
        !try_server(&search, "executable"))
        search.best = us_find_vdso_of_release(finder, key);
    if (search.best)
        search.id = search.best->build_id;
    return (struct us_found_file){.elf = finish(&search, "/vdso")};
}

/* Where kernel builds and distributions leave it. Only a build id shows that it is the right one.
 */
static bool try_usual_vmlinux(struct search *search)
{
    static const struct {
        const char *before, *after; /* the release; `after` is null where there is none */
    } places[] = {{"vmlinux", NULL},
                  {"/boot/vmlinux", NULL},
                  {"/boot/vmlinux-", ""},
                  {DEBUG_FOLDER "/boot/vmlinux-", ""},
                  {DEBUG_FOLDER "/boot/vmlinux-", ".debug"},
                  {"/lib/modules/", "/build/vmlinux"},
                  {DEBUG_FOLDER "/lib/modules/", "/vmlinux"}};
    const char *release = search->key->kernel_release;
    char path[PATH_MAX];
    for (size_t i = 0; search->id.size && i < US_COUNT_OF(places); i++) {
        bool named = places[i].after ? release && us_path(path, "%s%s%s", places[i].before, release,
                                                          places[i].after)
                                     : us_path(path, "%s", places[i].before);
        /* Many are for root alone, which is not worth a warning. */
        struct us_file file;
        if (named && us_file_map(&file, search->finder->options.symfs, path) &&
            try_file(search, &file, path))
            return true;
    }
    return false;
}

struct us_found_file us_find_vmlinux(struct us_finder *finder, const struct us_object_key *key)
{
    struct search search = {finder, key, key->build_id, .judge = judge_binary};
    const struct us_store_options *options = &finder->options;
    if (options->vmlinux && !try_under(&search, NULL, options->vmlinux) && search.rejected)
        us_warn(&options->warnings,
                "%s is not the recorded kernel: it is no ELF file or has another build id",
                options->vmlinux);
    (void)(search.best || (options->sealed && try_path(&search, US_SEALED_VMLINUX)) ||
           try_debug_folder(&search, options->symfs, ".debug") || try_usual_vmlinux(&search) ||
           try_caches(&search, "/elf"));
    if (search.best)
        us_finder_note_file(finder, US_SEALED_VMLINUX, search.best->bytes);
    return (struct us_found_file){.elf = search.best};
}

struct us_found_file us_find_binary(struct us_finder *finder, const struct us_object_key *key)
{
    struct search search = {finder, key, key->build_id, .judge = judge_binary};
    /* The file at the path would have to be read whole to show that it is the same. */
    if (us_is_content_id(&search.id) && try_caches(&search, "/elf"))
        return (struct us_found_file){.elf = finish(&search, "/elf")};
    char path[PATH_MAX];
    bool named = us_path(path, "%.*s", (int)us_undeleted_length(key->path), key->path);
    struct us_found_file found = {.at_its_path = named && try_recorded_path(&search, path)};
    found.mismatch = search.id.size && search.rejected;
    if (!found.at_its_path && !try_caches(&search, "/elf") &&
        !try_debug_folder(&search, finder->options.symfs, "") &&
        !try_server(&search, "executable") && found.mismatch)
        us_finder_note_file(finder, path, (struct us_bytes){0});
    found.elf = finish(&search, "/elf");
    return found;
}

static bool is_debug_file_of(const struct search *search, const struct us_elf *elf)
{
    if (search->id.size && !us_is_content_id(&search->id))
        return us_build_id_equal(&search->id, &elf->build_id);
    return search->is_vouched_for ||
           libdeflate_crc32(0, elf->bytes.data, elf->bytes.size) == search->checksum;
}

static enum worth judge_debug(const struct search *search, const struct us_elf *elf)
{
    if (!is_debug_file_of(search, elf))
        return USELESS;
    if (us_debug_section(elf, "info"))
        return COMPLETE;
    const struct us_elf *binary = search->binary;
    bool adds_symbols =
        us_elf_section_of_type(elf, SHT_SYMTAB) && !us_elf_section_of_type(binary, SHT_SYMTAB);
    bool adds_frames = us_debug_section(elf, "frame") && !us_debug_section(binary, "frame");
    return adds_symbols || adds_frames ? PARTIAL : USELESS;
}

static bool try_debuglink(struct search *search, const char *root)
{
    const struct us_elf *binary = search->binary;
    const struct us_elf_section *link = us_elf_section(binary, ".gnu_debuglink");
    const char *recorded = search->key->path;
    if (!binary || !link || recorded[0] != '/')
        return false;
    struct us_cursor cursor = us_cursor_over(link->bytes, binary->big_endian);
    const char *name = us_base_name(us_read_string(&cursor));
    us_cursor_skip(&cursor, -cursor.offset & 3);
    search->checksum = us_read_u32(&cursor);

    int folder = (int)(us_base_name(recorded) - recorded);
    char path[PATH_MAX];
    return !cursor.failed &&
           ((us_path(path, "%.*s%s", folder, recorded, name) && try_under(search, root, path)) ||
            (us_path(path, "%.*s.debug/%s", folder, recorded, name) &&
             try_under(search, root, path)) ||
            (us_path(path, DEBUG_FOLDER "%.*s%s", folder, recorded, name) &&
             try_under(search, root, path)));
}

static bool try_debug_by_path(struct search *search, const char *root)
{
    const char *recorded = search->key->path;
    int length = (int)us_undeleted_length(recorded);
    char path[PATH_MAX];
    return search->id.size && !us_is_own_id(&search->id) && recorded[0] == '/' &&
           ((us_path(path, DEBUG_FOLDER "%.*s.debug", length, recorded) &&
             try_under(search, root, path)) ||
            (us_path(path, DEBUG_FOLDER "%.*s", length, recorded) &&
             try_under(search, root, path)));
}

static bool try_debug_under(struct search *search, const char *root)
{
    return try_debug_folder(search, root, ".debug") || try_debuglink(search, root) ||
           try_debug_by_path(search, root);
}

static bool try_container(struct search *search)
{
    char root[PATH_MAX];
    enum worth before = search->worth;
    if (search->finder->options.live && us_live_root(root, search->key->pid))
        try_debug_under(search, root);
    return search->worth > before;
}

struct us_found_file us_find_debug(struct us_finder *finder, const struct us_object_key *key,
                                   const struct us_elf *binary)
{
    if (us_debug_section(binary, "info"))
        return (struct us_found_file){0};
    struct search search = {finder, key,
                            binary && binary->build_id.size ? binary->build_id : key->build_id,
                            binary, .judge = judge_debug};
    /* Under a content id, the saved file is found without a checksum. Under a build id, the cache
     * may hold the binary as it was before it was stripped. */
    bool found =
        us_is_content_id(&search.id)
            ? try_caches(&search, "/debug") || try_debug_under(&search, finder->options.symfs)
            : try_debug_under(&search, finder->options.symfs) || try_caches(&search, "/debug") ||
                  try_caches(&search, "/elf") || try_server(&search, "debuginfo");
    bool is_private = !found && try_container(&search);
    return (struct us_found_file){finish(&search, "/debug"), .is_private = is_private};
}

static enum worth judge_supplement(const struct search *search, const struct us_elf *elf)
{
    /* DWARF 5 identifies the file by a checksum in .debug_sup, which ends that section. */
    const struct us_elf_section *note = us_debug_section(elf, "sup");
    struct us_build_id id = elf->build_id;
    if (note && note->bytes.size >= search->id.size)
        id = us_build_id_of((struct us_bytes){note->bytes.data + note->bytes.size - search->id.size,
                                              search->id.size});
    return us_build_id_equal(&search->id, &id) ? COMPLETE : USELESS;
}

struct us_elf *us_find_supplement(struct us_finder *finder, const struct us_elf *user,
                                  const char *path, const struct us_build_id *id)
{
    struct search search = {finder, .id = *id, .judge = judge_supplement};
    int folder = path[0] == '/' ? 0 : (int)(us_base_name(user->name) - user->name);
    char whole[PATH_MAX];
    if (id->size)
        (void)((us_path(whole, "%.*s%s", folder, user->name, path) && try_path(&search, whole)) ||
               try_debug_folder(&search, finder->options.symfs, ".debug") ||
               try_caches(&search, "/debug") || try_server(&search, "debuginfo"));
    return finish(&search, "/debug");
}
