/* perf records one vDSO, its own, even for a 32-bit task. The right one can still be told by the
 * notes in which a kernel signs its vDSOs. */
#include "object/find/vdso.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

enum { NOTE_VERSION = 0, NOTE_BUILD_SALT = 0x100, MAX_PATCH_LEVEL = 255 };

struct survey {
    struct us_finder *finder;
    const struct us_object_key *key;
    struct us_elf *found;
    bool ambiguous;
};

/* Distributions salt a build with its release. Others leave only the version number. */
static bool is_of_release(const struct us_elf *elf, const char *release)
{
    const char *salt = us_string_at(us_elf_note(elf, "Linux", NOTE_BUILD_SALT), 0);
    if (salt && salt[0])
        return !strcmp(salt, release);
    struct us_cursor note =
        us_cursor_over(us_elf_note(elf, "Linux", NOTE_VERSION), elf->big_endian);
    unsigned long code = 0;
    for (int part = 0; part < 3; part++) {
        char *end;
        unsigned long number = strtoul(release, &end, 10);
        code = code << 8 | (number < MAX_PATCH_LEVEL ? number : MAX_PATCH_LEVEL);
        release = end + (*end == '.');
    }
    return code && us_read_u32(&note) == code;
}

static void consider(struct survey *survey, const char *folder)
{
    struct us_finder *finder = survey->finder;
    struct us_object_key key = *survey->key;
    key.build_id.size = 0;
    char path[PATH_MAX];
    struct us_file file;
    if (!us_path(path, "%s/vdso", folder) || !us_file_map(&file, finder->options.symfs, path))
        return;
    struct us_elf *elf = us_elf_open(&file, path, &finder->diagnostics);
    if (!elf || !elf->build_id.size || !us_binary_fits(elf, &key) ||
        !is_of_release(elf, key.kernel_release)) {
        us_elf_close(elf);
        return;
    }
    if (survey->found && !us_build_id_equal(&survey->found->build_id, &elf->build_id))
        survey->ambiguous = true;
    us_elf_close(survey->found);
    survey->found = elf;
}

static void visit(struct survey *survey, const char *folder, unsigned depth)
{
    if (!depth) {
        consider(survey, folder);
        return;
    }
    int fd = us_folder_open(survey->finder->options.symfs, folder);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return;
    }
    char path[PATH_MAX];
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && us_path(path, "%s/%s", folder, entry->d_name))
            visit(survey, path, depth - 1);
    closedir(listing);
}

struct us_elf *us_find_vdso_of_release(struct us_finder *finder, const struct us_object_key *key)
{
    if (!key->kernel_release || !key->arch || !finder->options.symfs)
        return NULL;
    struct survey survey = {finder, .key = key};
    visit(&survey, "/.build-id", 2);
    visit(&survey, "/.debug/.build-id", 2);
    if (!survey.ambiguous)
        return survey.found;
    us_elf_close(survey.found);
    return NULL;
}
