#include "arch/regs_load.inc"

#if defined(US_HOST_ARCH) && defined(__mips__)

#ifdef __LP64__
#define STORE(reg, at) sd reg, (at)($4)
#elif defined(__MIPSEB__)
#define STORE(reg, at) sw $0, (at)($4); sw reg, (at) + 4($4)
#else
#define STORE(reg, at) sw reg, (at)($4); sw $0, (at) + 4($4)
#endif

    .set    nomips16
    .set    noat
BEGIN_FUNCTION(unspool_regs_load)
    STORE($31, AT(0))
    .irp    n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,28,29,30,31
    STORE($\n, AT(\n))
    .endr
    ori     $2, $0, 0xf3ff /* all but $26 and $27, without extending the sign */
#ifdef __LP64__
    dsll    $2, $2, 16
#else
    sll     $2, $2, 16
#endif
    ori     $2, $2, 0xffff
    STORE($2, 0)
    jr      $31
END_FUNCTION(unspool_regs_load)

#endif
