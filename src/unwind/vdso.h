/* Steps out of a vDSO whose code we lack. Recordings made in pipe mode, and those of 32-bit tasks
 * on 64-bit kernels, do not even say which one it was. */
#ifndef US_UNWIND_VDSO_H
#define US_UNWIND_VDSO_H

#include "unwind/activation.h"

/* For an exact PC: finds the frame that called into the vDSO. */
bool us_step_out_of_vdso(struct us_walk *walk, const struct us_activation *callee,
                         struct us_activation *caller);

#endif
