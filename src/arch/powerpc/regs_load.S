#include "arch/regs_load.inc"

#if defined(US_HOST_ARCH) && defined(__powerpc__)

#define GENERAL 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
#define NIP 32
#define LINK 36

#if defined(__powerpc64__) && _CALL_ELF != 2
/* In ELFv1 the symbol names a descriptor. */
    .section .opd, "aw"
    .globl  unspool_regs_load
    .type   unspool_regs_load, %function
    .balign 8
unspool_regs_load:
    .quad   .Lcode, .TOC.@tocbase, 0
    .text
    .balign 16
.Lcode:
    .cfi_startproc
#else
BEGIN_FUNCTION(unspool_regs_load)
.Lcode:
#endif

#ifdef __powerpc64__
    .irp    n, GENERAL
    std     \n, AT(\n)(3)
    .endr
    mflr    0
    std     0, AT(NIP)(3)
    std     0, AT(LINK)(3)
    li      4, 0x12 /* the mask, 0x11ffffffff, plus one */
    sldi    4, 4, 32
    addi    4, 4, -1
    std     4, 0(3)
#else
    .irp    n, GENERAL
    stw     \n, AT(\n) + 4(3)
    .endr
    mflr    0
    stw     0, AT(NIP) + 4(3)
    stw     0, AT(LINK) + 4(3)
    li      0, 0
    .irp    n, GENERAL, NIP, LINK
    stw     0, AT(\n)(3)
    .endr
    li      0, 0x11
    stw     0, 0(3)
    li      0, -1
    stw     0, 4(3)
#endif
    blr
    .cfi_endproc
    .size   unspool_regs_load, . - .Lcode

#endif
