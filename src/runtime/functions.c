#include "runtime/functions.h"

#include "base/map.h"
#include "base/vec.h"

#include <pthread.h>
#include <string.h>

enum { MOST_KEPT = 1 << 15 };

struct us_functions {
    pthread_mutex_t mutex;
    struct us_map numbers;
    US_VEC(const struct us_runtime_function *) all;
    struct us_arena arena;
};

struct us_functions *us_functions_create(void)
{
    struct us_functions *functions = calloc(1, sizeof *functions);
    if (functions)
        pthread_mutex_init(&functions->mutex, NULL);
    return functions;
}

static void clear(struct us_functions *functions)
{
    us_map_free(&functions->numbers);
    us_vec_free(&functions->all);
    us_arena_free(&functions->arena);
}

void us_functions_destroy(struct us_functions *functions)
{
    if (!functions)
        return;
    clear(functions);
    pthread_mutex_destroy(&functions->mutex);
    free(functions);
}

const struct us_runtime_function *us_function_copy(struct us_arena *arena,
                                                   const struct us_runtime_function *function)
{
    struct us_runtime_function *copy = us_arena_alloc(arena, sizeof *copy);
    if (!copy)
        return NULL;
    *copy = *function;
    copy->name = us_arena_string(arena, function->name, strlen(function->name));
    copy->file = us_arena_string(arena, function->file, strlen(function->file));
    return copy->name && copy->file ? copy : NULL;
}

bool us_functions_add(struct us_functions *functions, const struct us_runtime_function *function)
{
    if (us_map_get(&functions->numbers, function->id, 0) != US_NONE)
        return true;
    pthread_mutex_lock(&functions->mutex);
    const struct us_runtime_function *copy = us_function_copy(&functions->arena, function);
    uint32_t *number = us_map_at(&functions->numbers, function->id, 0);
    bool added = copy && number && us_vec_push(&functions->all, copy);
    if (added)
        *number = (uint32_t)functions->all.count - 1;
    pthread_mutex_unlock(&functions->mutex);
    return added;
}

const struct us_runtime_function *us_functions_find(struct us_functions *functions, uint64_t id,
                                                    enum us_language language)
{
    pthread_mutex_lock(&functions->mutex);
    uint32_t number = us_map_get(&functions->numbers, id, 0);
    const struct us_runtime_function *found =
        number == US_NONE ? us_unknown_function(language) : functions->all.items[number];
    pthread_mutex_unlock(&functions->mutex);
    return found;
}

void us_functions_trim(struct us_functions *functions)
{
    if (functions->all.count < MOST_KEPT)
        return;
    pthread_mutex_lock(&functions->mutex);
    clear(functions);
    pthread_mutex_unlock(&functions->mutex);
}
