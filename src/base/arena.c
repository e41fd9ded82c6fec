#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BLOCK = 1 << 10, LARGEST_BLOCK = 1 << 18 };

struct us_arena_block {
    struct us_arena_block *previous;
    _Alignas(8) unsigned char bytes[];
};

static void *take(struct us_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size = (size + 7) & ~(size_t)7;
    if (!arena->block || size > arena->size - arena->used) {
        size_t block_size = arena->size < FIRST_BLOCK         ? FIRST_BLOCK
                            : arena->size < LARGEST_BLOCK / 2 ? arena->size * 2
                                                              : LARGEST_BLOCK;
        if (block_size < size)
            block_size = size;
        struct us_arena_block *block = malloc(sizeof *block + block_size);
        if (!block)
            return NULL;
        block->previous = arena->block;
        *arena = (struct us_arena){.block = block, .size = block_size};
    }
    void *result = arena->block->bytes + arena->used;
    arena->used += size;
    return result;
}

void *us_arena_alloc(struct us_arena *arena, size_t size)
{
    void *result = take(arena, size);
    return result ? memset(result, 0, size) : NULL;
}

char *us_arena_string(struct us_arena *arena, const char *text, size_t length)
{
    char *copy = length < SIZE_MAX ? take(arena, length + 1) : NULL;
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *us_arena_format(struct us_arena *arena, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    char usual[256];
    int length = vsnprintf(usual, sizeof usual, format, arguments);
    char *text = length < 0 ? NULL : take(arena, (size_t)length + 1);
    if (text && (size_t)length < sizeof usual)
        memcpy(text, usual, (size_t)length + 1);
    else if (text)
        vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    va_end(arguments);
    return text;
}

void us_arena_free(struct us_arena *arena)
{
    while (arena->block) {
        struct us_arena_block *previous = arena->block->previous;
        free(arena->block);
        arena->block = previous;
    }
    *arena = (struct us_arena){0};
}
