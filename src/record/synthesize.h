/* Records for what was there before the recording began, made from /proc. */
#ifndef US_RECORD_SYNTHESIZE_H
#define US_RECORD_SYNTHESIZE_H

#include "perfdata/encode.h"

/* Its threads, their names and its executable mappings. Nothing for a process that is gone. */
void us_synthesize_process(struct us_encoder *out, const struct us_stamp *stamp, uint32_t pid);
/* The mappings of the kernel and its modules. False when their addresses are hidden from us. */
bool us_synthesize_kernel(struct us_encoder *out, const struct us_stamp *stamp);

/* A line of /proc/PID/maps without its newline. The path is unescaped in place. */
bool us_parse_maps_line(char *line, struct us_mmap_fields *mapping);

#endif
