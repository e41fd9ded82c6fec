#include "arch/regs_load.inc"

/* SP is stored as the caller will have it, with the return address popped. */

#if defined(US_HOST_ARCH) && defined(__x86_64__)

BEGIN_FUNCTION(unspool_regs_load)
#ifdef __CET__
    endbr64
#endif
    .set    bit, 0
    .irp    reg, rax, rbx, rcx, rdx, rsi, rdi, rbp
    movq    %\reg, AT(bit)(%rdi)
    .set    bit, bit + 1
    .endr
    .irp    n, 8, 9, 10, 11, 12, 13, 14, 15
    movq    %r\n, AT(8 + \n)(%rdi)
    .endr
    leaq    8(%rsp), %rax
    movq    %rax, AT(7)(%rdi)
    movq    (%rsp), %rax
    movq    %rax, AT(8)(%rdi)
    movq    $0xff01ff, (%rdi)
    ret
END_FUNCTION(unspool_regs_load)

#elif defined(__i386__)

.macro store value, at
    movl    \value, \at(%eax)
    movl    $0, 4 + \at(%eax)
.endm

/* eax, which no caller keeps across a call, holds the argument. */
BEGIN_FUNCTION(unspool_regs_load)
#ifdef __CET__
    endbr32
#endif
    movl    4(%esp), %eax
    .set    bit, 0
    .irp    reg, eax, ebx, ecx, edx, esi, edi, ebp
    store   %\reg, (AT(bit))
    .set    bit, bit + 1
    .endr
    leal    4(%esp), %ecx
    store   %ecx, (AT(7))
    movl    (%esp), %ecx
    store   %ecx, (AT(8))
    store   $0x1ff, 0
    ret
END_FUNCTION(unspool_regs_load)

#endif
