#include "arch/regs_load.inc"

#if defined(US_HOST_ARCH) && defined(__riscv)

BEGIN_FUNCTION(unspool_regs_load)
    sd      ra, AT(0)(a0)
    .irp    n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    sd      x\n, AT(\n)(a0)
    .endr
    li      t0, 0xffffffff
    sd      t0, 0(a0)
    ret
END_FUNCTION(unspool_regs_load)

#endif
