/* For the assembly that defines unspool_regs_load, a file in each CPU's folder. Every build
 * assembles them all, and all but the host's come out empty. */
#ifndef US_ARCH_REGS_LOAD_INC
#define US_ARCH_REGS_LOAD_INC

#include "arch/host.h"

/* The place of perf's register `bit` in struct unspool_regs, whose mask comes first. */
#define AT(bit) (8 + 8 * (bit))

#define BEGIN_FUNCTION(name) .text; .globl name; .type name, %function; .balign 16; name: .cfi_startproc
#define END_FUNCTION(name) .cfi_endproc; .size name, . - name

/* Without this note the linker would make the whole program's stack executable. */
    .section .note.GNU-stack, "", %progbits

/* The linker turns branch protection off unless every object, even an empty one, says that it
 * complies. */
#define PROPERTY(type, value, alignment) \
    .section .note.gnu.property, "a"; .balign alignment; .long 4, 2f - 1f, 5; .asciz "GNU"; \
    1: .long type, 4, value; .balign alignment; 2:
#if defined(__CET__)
    PROPERTY(0xc0000002, __CET__, __SIZEOF_POINTER__)
#elif defined(__ARM_FEATURE_BTI_DEFAULT) && defined(__aarch64__)
    PROPERTY(0xc0000000, 3, 8)
#endif

#endif
