/* Programs move their code to huge pages by putting a copy in its place, which the kernel reports
 * as anonymous memory. So is the code of a JIT that gets the place of a library that was unloaded.
 */
#ifndef US_PROCESS_COPIED_TEXT_H
#define US_PROCESS_COPIED_TEXT_H

#include "process/tasks.h"
#include "source/records.h"

/* The mapping of the file whose code the anonymous `mmap` is a copy of; or null. */
const struct us_mapping *us_find_copied_text(const struct us_task *process,
                                             const struct us_mmap_fields *mmap, bool live);

#endif
