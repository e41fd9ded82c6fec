#include "arch/regs_load.inc"

#if defined(US_HOST_ARCH) && defined(__aarch64__)

BEGIN_FUNCTION(unspool_regs_load)
    hint    34 /* bti c, which older CPUs ignore */
    .irp    n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    str     x\n, [x0, #AT(\n)]
    .endr
    mov     x1, sp
    stp     x1, x30, [x0, #AT(31)]
    mov     x1, #0x1ffffffff
    str     x1, [x0]
    ret
END_FUNCTION(unspool_regs_load)

#endif
