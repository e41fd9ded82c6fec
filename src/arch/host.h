/* Names the host's descriptor, if it has one. For C and for assembly. */
#ifndef US_ARCH_HOST_H
#define US_ARCH_HOST_H

#if defined(__x86_64__) && defined(__LP64__)
#define US_HOST_ARCH us_x86_64
#elif defined(__i386__)
#define US_HOST_ARCH us_i386
#elif defined(__AARCH64EL__) && defined(__LP64__)
#define US_HOST_ARCH us_aarch64
#elif defined(__ARMEL__)
#define US_HOST_ARCH us_arm
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
#define US_HOST_ARCH us_ppc64le
#elif defined(__powerpc64__)
#define US_HOST_ARCH us_ppc64
#elif defined(__powerpc__) && defined(__BIG_ENDIAN__)
#define US_HOST_ARCH us_ppc
#elif defined(__riscv) && __riscv_xlen == 64
#define US_HOST_ARCH us_riscv64
#elif defined(__s390x__)
#define US_HOST_ARCH us_s390x
#elif defined(__loongarch__) && defined(__LP64__)
#define US_HOST_ARCH us_loongarch64
#elif defined(__MIPSEL__) && defined(__LP64__)
#define US_HOST_ARCH us_mips64el
#elif defined(__MIPSEB__) && defined(__LP64__)
#define US_HOST_ARCH us_mips64
#elif defined(__MIPSEL__) && !defined(__mips64)
#define US_HOST_ARCH us_mipsel
#elif defined(__MIPSEB__) && !defined(__mips64)
#define US_HOST_ARCH us_mips
#endif

#endif
