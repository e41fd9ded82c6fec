/* Writes what a live machine has learnt of a mapping into its record, so that whoever reads the
 * recording later needs no process to ask. */
#ifndef US_PROCESS_ANNOTATION_H
#define US_PROCESS_ANNOTATION_H

#include "process/mapping.h"
#include "source/records.h"

/* Fills `annotated` from a live MMAP2 record. The caller releases its chunk. False when memory runs
 * out. */
bool us_annotate_mapping(const struct us_record *record, const struct us_mmap_fields *mmap,
                         const struct us_mapping *mapping, struct us_record *annotated);

#endif
