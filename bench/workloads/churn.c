/* churn PROCESSES: what wears a profiler out. It runs that many short processes, among them JITs
 * and binaries that are each new and then deleted. Ten times on the way it prints what its parent
 * holds: "PROCESSES PRIVATE_KIB DESCRIPTORS DISK_KIB CPU_TICKS", where the disk is the folder
 * "state". */
#include <dirent.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ONE_IN = 250, LONG_MILLISECONDS = 25, CODE_SIZE = 256 };

static char self[4096];

/* It calls nothing and refers to nothing, so a copy of it runs anywhere. */
__attribute__((noinline)) static void count_down(int count)
{
    for (volatile int left = count; left > 0;)
        left = left - 1;
}

static void spin_in(void (*function)(int))
{
    while (clock() < LONG_MILLISECONDS * (CLOCKS_PER_SEC / 1000))
        function(20000);
}

static void be_a_jit(void)
{
    char path[64];
    void *code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "wx");
    if (code == MAP_FAILED || !map)
        exit(1);
    fprintf(map, "%lx %x generated_%d\n", (unsigned long)code, CODE_SIZE, getpid());
    fclose(map);
    memcpy(code, (const void *)count_down, CODE_SIZE);
    __builtin___clear_cache((char *)code, (char *)code + CODE_SIZE);
    spin_in((void (*)(int))code);
    unlink(path);
}

static void run(const char *program, const char *role)
{
    int status = 1;
    pid_t child;
    char *const arguments[] = {(char *)program, (char *)role, NULL};
    if (posix_spawn(&child, program, NULL, NULL, arguments, environ) ||
        waitpid(child, &status, 0) < 0 || status)
        exit(1);
}

/* A copy of this program, with another build id. */
static void run_new_binary(long number)
{
    static char image[4 << 20];
    static const char note[] = {3, 0, 0, 0, 'G', 'N', 'U', 0};
    FILE *file = fopen(self, "rb");
    size_t size = file ? fread(image, 1, sizeof image, file) : 0;
    char *id = memmem(image, size, note, sizeof note);
    if (!id || fclose(file) || !(file = fopen("rebuilt", "wb")))
        exit(1);
    memcpy(id + sizeof note, &number, sizeof number);
    if (fwrite(image, 1, size, file) != size || fclose(file) || chmod("rebuilt", S_IRWXU))
        exit(1);
    run("./rebuilt", "spin");
    unlink("rebuilt");
}

/* Returns how many files, and adds up their sizes. */
static long list_folder(const char *path, long *bytes)
{
    long count = 0;
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat status;
        if (entry->d_name[0] == '.' ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        count++;
        *bytes += status.st_size;
    }
    if (folder)
        closedir(folder);
    return count;
}

/* A field of the parent's /proc/PID/stat, counting from one. */
static long parent_stat(int field)
{
    char text[1024] = "";
    snprintf(text, sizeof text, "/proc/%d/stat", getppid());
    FILE *file = fopen(text, "r");
    if (!file || !fgets(text, sizeof text, file) || fclose(file))
        exit(1);
    const char *at = text;
    while (--field && at)
        at = strchr(at + 1, ' ');
    return at ? strtol(at, NULL, 10) : 0;
}

/* Leaves out the mapped files, and the ring buffers, which count only once they have come round. */
static long parent_private_kib(void)
{
    char text[4096] = "";
    snprintf(text, sizeof text, "/proc/%d/status", getppid());
    FILE *file = fopen(text, "r");
    if (!file || !fread(text, 1, sizeof text - 1, file) || fclose(file))
        exit(1);
    const char *at = strstr(text, "RssAnon:");
    return at ? strtol(at + strlen("RssAnon:"), NULL, 10) : 0;
}

static void report(long processes)
{
    char path[64];
    long ignored = 0, disk = 0;
    snprintf(path, sizeof path, "/proc/%d/fd", getppid());
    long descriptors = list_folder(path, &ignored);
    list_folder("state", &disk);
    printf("%ld %ld %ld %ld %ld\n", processes, parent_private_kib(), descriptors, disk / 1024,
           parent_stat(14) + parent_stat(15));
    fflush(stdout);
}

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    if (!strcmp(arguments[1], "jit"))
        be_a_jit();
    if (!strcmp(arguments[1], "spin"))
        spin_in(count_down);
    long processes = strtol(arguments[1], NULL, 10);
    if (processes && readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return 1;
    for (long i = 1; i <= processes; i++) {
        if (i % ONE_IN == 0)
            run_new_binary(i);
        else
            run(self, i % ONE_IN == 1 ? "jit" : "exit");
        if (i * 10 / processes != (i - 1) * 10 / processes)
            report(i);
    }
    return 0;
}
