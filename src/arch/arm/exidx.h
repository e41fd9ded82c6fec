/* The unwinding instructions of ARM's exception-handling ABI. */
#ifndef US_ARCH_ARM_EXIDX_H
#define US_ARCH_ARM_EXIDX_H

#include "arch/arch.h"

/* The descriptor's exidx_rule. */
enum us_exidx_result us_arm_exidx_rule(const struct us_arch *arch, struct us_cursor entry,
                                       bool is_inline, struct us_rule *rule);

#endif
