#include "object/jit/growth.h"

#include "base/text_lines.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_LINE = sizeof "0123456789abcdef 0123456789abcdef ns\n" };

void us_map_growth_note(struct us_map_growth *growth, const struct us_file_facts *map,
                        uint64_t time)
{
    size_t used = growth->text.count;
    if (map->inode != growth->inode || map->size < growth->size)
        growth->text.count = 0; /* it was written anew */
    else if (map->size > growth->size && us_vec_reserve(&growth->text, used + LONGEST_LINE))
        growth->text.count +=
            (size_t)snprintf(growth->text.items + used, LONGEST_LINE,
                             "%" PRIx64 " %" PRIx64 " ns\n", growth->size, growth->seen_at);
    growth->inode = map->inode;
    growth->size = map->size;
    growth->seen_at = time;
}

void us_read_dated_jit_map(struct us_jit_table *table, struct us_jit_reader *reader,
                           struct us_bytes map, struct us_bytes text,
                           struct us_diagnostics *diagnostics)
{
    struct us_cursor cursor = us_cursor_over(text, false);
    uint64_t size, time;
    reader->growing = true;
    for (struct us_text line;
         us_text_line(&cursor, &line) && us_text_hex(&line, &size) && us_text_hex(&line, &time) &&
         size >= reader->offset && size <= map.size;
         reader->time = time)
        us_read_jit_map(table, reader, (struct us_bytes){map.data, (size_t)size}, diagnostics);
    reader->growing = false;
    us_read_jit_map(table, reader, map, diagnostics);
}
