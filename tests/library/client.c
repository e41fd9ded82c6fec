/* A program written against the first release. It must build and print the same for ever. */
#include <unspool/record.h>
#include <unspool/unspool.h>
#include <unspool/unwind.h>

#include <stdio.h>
#include <string.h>

static void print_samples(struct unspool_profile *profile)
{
    const struct unspool_sample *sample;
    while (unspool_next(profile, &sample, NULL) == UNSPOOL_OK && sample) {
        printf("%s %s %s %u:", sample->comm, sample->event, sample->arch, (unsigned)sample->pid);
        for (size_t i = 0; i < sample->frame_count; i++) {
            const struct unspool_name *name;
            for (size_t depth = 0;
                 unspool_name_at(profile, i, depth, &name, NULL) == UNSPOOL_OK && name; depth++)
                printf(" %s/%s", name->function,
                       unspool_via_name(unspool_frame_at(profile, i)->via));
        }
        printf(" %s\n", unspool_end_name(sample->end));
    }
}

int main(void)
{
    struct unspool_error error;
    struct {
        struct unspool_open_options known;
        char newer[1024];
    } options;
    memset(&options, 0, sizeof options);
    options.known.size = sizeof options;
    options.known.pid = "5000000";

    struct unspool_profile *profile = unspool_open("perf.data", &options.known, &error);
    if (!profile)
        return 1;
    print_samples(profile);
    printf("late export %d\n", (int)unspool_export(profile, UNSPOOL_FORMAT_FOLDED, "late", &error));
    unspool_close(profile);

    profile = unspool_open("perf.data", NULL, NULL);
    printf("export %d\n", (int)unspool_export(profile, UNSPOOL_FORMAT_FOLDED, "folded", &error));
    unspool_close(profile);

    options.newer[sizeof options.newer - 1] = 1;
    if (!unspool_open("perf.data", &options.known, &error))
        printf("unknown option %d\n", (int)error.status);
    if (!unspool_open("absent", NULL, &error))
        printf("absent %d\n", (int)error.status);
    return 0;
}
