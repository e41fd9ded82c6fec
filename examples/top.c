/* Prints the ten functions in which most samples of a recording were taken.
 * Build: cc top.c $(pkg-config --cflags --libs unspool) */
#include <unspool/unspool.h>

#include <stdio.h>
#include <string.h>

enum { MOST_FUNCTIONS = 65536, SHOWN = 10 };

static const char *names[MOST_FUNCTIONS];
static size_t counts[MOST_FUNCTIONS], known;

static void count(const char *name)
{
    size_t i = 0;
    while (i < known && strcmp(names[i], name) != 0)
        i++;
    if (i == known && known < MOST_FUNCTIONS)
        names[known++] = name;
    if (i < known)
        counts[i]++;
}

int main(int argc, char **argv)
{
    struct unspool_error error = {.status = UNSPOOL_OK};
    struct unspool_profile *profile = unspool_open(argc > 1 ? argv[1] : "perf.data", NULL, &error);
    const struct unspool_sample *sample;
    const struct unspool_name *name;
    while (profile && unspool_next(profile, &sample, &error) == UNSPOOL_OK && sample)
        if (sample->frame_count && unspool_name_at(profile, 0, 0, &name, &error) == UNSPOOL_OK)
            count(name->function ? name->function : "[unknown]");

    for (size_t shown = 0; error.status == UNSPOOL_OK && shown < SHOWN && shown < known; shown++) {
        size_t top = 0;
        for (size_t i = 1; i < known; i++)
            top = counts[i] > counts[top] ? i : top;
        printf("%8zu  ", counts[top]);
        for (const char *at = names[top]; *at; at++) /* names are untrusted */
            putchar(*at >= ' ' && *at <= '~' ? *at : '?');
        putchar('\n');
        counts[top] = 0;
    }
    if (error.status != UNSPOOL_OK)
        fprintf(stderr, "top: %s\n", error.message);
    unspool_close(profile);
    return error.status != UNSPOOL_OK;
}
