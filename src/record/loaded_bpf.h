/* Names for the BPF programs that were loaded before the recording began. */
#ifndef US_RECORD_LOADED_BPF_H
#define US_RECORD_LOADED_BPF_H

#include "perfdata/encode.h"

/* Appends a KSYMBOL record for each function, as the kernel does for programs that come later.
 * Nothing without CAP_SYS_ADMIN. */
void us_synthesize_loaded_bpf(struct us_encoder *out, const struct us_stamp *stamp);

#endif
