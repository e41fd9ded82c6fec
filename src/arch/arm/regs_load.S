#include "arch/regs_load.inc"

#if defined(US_HOST_ARCH) && defined(__arm__)

    .syntax unified
    .arm

/* The PC keeps the Thumb bit of the return address, which tells the unwinder how to read the code. */
BEGIN_FUNCTION(unspool_regs_load)
    .fnstart
    .irp    n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14
    str     r\n, [r0, #AT(\n)]
    .endr
    str     lr, [r0, #AT(15)]
    mov     r1, #0
    .irp    n, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    str     r1, [r0, #AT(\n) + 4] /* the upper halves, the mask's first */
    .endr
    mvn     r1, #0
    lsr     r1, r1, #16
    str     r1, [r0]
    bx      lr
    .fnend
END_FUNCTION(unspool_regs_load)

#endif
