#include "runtime/notebook.h"

#include <string.h>

enum { FUNCTIONS = 0, BYTES_OF_A_SLOT = 64 };

void *us_notebook_find(const struct us_notebook *notebook, uint64_t topic, uint64_t key)
{
    uint32_t number = us_map_get(&notebook->numbers, topic, key);
    return number == US_NONE ? NULL : notebook->notes.items[number];
}

void *us_notebook_add(struct us_notebook *notebook, uint64_t topic, uint64_t key, size_t size)
{
    void *note = us_arena_alloc(&notebook->arena, size);
    uint32_t *number = us_map_at(&notebook->numbers, topic, key);
    if (!note || !number || !us_vec_push(&notebook->notes, note)) {
        notebook->out_of_memory = true;
        return NULL;
    }
    *number = (uint32_t)(notebook->notes.count - 1);
    notebook->size += size + BYTES_OF_A_SLOT;
    return note;
}

const struct us_runtime_function *us_notebook_function(struct us_notebook *notebook,
                                                       struct us_runtime_function function,
                                                       uint64_t overload)
{
    size_t name_size = strlen(function.name) + 1, file_size = strlen(function.file) + 1;
    uint64_t texts = us_hash_pair(us_hash_bytes(function.name, name_size),
                                  us_hash_bytes(function.file, file_size));
    uint64_t numbers =
        us_hash_pair((uint64_t)function.language << 32 | function.first_line, overload);
    function.id = us_hash_pair(texts, numbers) | 1;

    struct us_runtime_function *copy = us_notebook_find(notebook, FUNCTIONS, function.id);
    if (copy)
        return copy;
    copy = us_notebook_add(notebook, FUNCTIONS, function.id, sizeof *copy + name_size + file_size);
    if (!copy)
        return NULL;
    *copy = function;
    copy->name = memcpy(copy + 1, function.name, name_size);
    copy->file = memcpy((char *)(copy + 1) + name_size, function.file, file_size);
    return copy;
}

uint32_t *us_notebook_line(struct us_notebook *notebook, const void *note, int64_t position)
{
    uint32_t *line = us_map_at(&notebook->lines, (uintptr_t)note, (uint64_t)position);
    notebook->out_of_memory |= !line;
    notebook->size += line && *line == US_NONE ? BYTES_OF_A_SLOT : 0;
    return line;
}

void us_notebook_clear(struct us_notebook *notebook)
{
    us_map_free(&notebook->lines);
    us_map_free(&notebook->numbers);
    us_vec_free(&notebook->notes);
    us_arena_free(&notebook->arena);
    notebook->size = 0;
}
