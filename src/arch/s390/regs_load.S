#include "arch/regs_load.inc"

#if defined(US_HOST_ARCH) && defined(__s390x__)

BEGIN_FUNCTION(unspool_regs_load)
    stmg    %r0, %r15, AT(0)(%r2)
    .irp    n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    std     %f\n, AT(16 + \n)(%r2)
    .endr
    stg     %r14, AT(33)(%r2)
    lghi    %r1, 3 /* the mask, 0x2ffffffff, plus one */
    sllg    %r1, %r1, 32
    aghi    %r1, -1
    stg     %r1, 0(%r2)
    br      %r14
END_FUNCTION(unspool_regs_load)

#endif
