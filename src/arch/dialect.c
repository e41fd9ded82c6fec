#include "arch/dialect.h"

#include "arch/mips/decode.h"
#include "base/error.h"

#define ARM "+neon,+vfp4,+crypto,+crc,+hwdiv,+hwdiv-arm"
#define RISCV "+m,+a,+f,+d,+c,+v,+zba,+zbb,+zbc,+zbs,+zfh"

static const struct us_dialect dialects[] = {
    {&us_x86_64, "X86", "x86_64-linux", "", "", "", NULL, false},
    {&us_i386, "X86", "i686-linux", "", "", "", NULL, false},
    {&us_aarch64, "AArch64", "aarch64-linux", "", "+all", "+v8.7a,+sve2,+crypto,+mte", NULL, false},
    {&us_arm, "ARM", "armv8a-linux-gnueabihf", "", ARM, ARM, "thumbv8a-linux-gnueabihf", false},
    {&us_ppc64le, "PowerPC", "powerpc64le-linux", "pwr10", "", "", NULL, false},
    {&us_ppc64, "PowerPC", "powerpc64-linux", "pwr10", "", "", NULL, false},
    {&us_ppc, "PowerPC", "powerpc-linux", "", "", "", NULL, false},
    {&us_riscv64, "RISCV", "riscv64-linux", "", RISCV ",+zcb,+zicbom,+zicboz,+zihintpause", RISCV,
     NULL, false},
    {&us_s390x, "SystemZ", "s390x-linux", "arch14", "", "", NULL, false},
    {&us_loongarch64, "LoongArch", "loongarch64-linux", "", "+d,+lsx,+lasx", "+d", NULL, false},
    {&us_mips64el, "Mips", "mips64el-linux", "mips64r5", "", "", NULL, true},
    {&us_mips64, "Mips", "mips64-linux", "mips64r5", "", "", NULL, true},
    {&us_mipsel, "Mips", "mipsel-linux", "mips32r5", "", "", NULL, true},
    {&us_mips, "Mips", "mips-linux", "mips32r5", "", "", NULL, true},
};

/* For the extensions that give encodings another meaning. */
static const struct {
    uint8_t extension;
    struct us_dialect dialect;
} variants[] = {
    {US_MIPS_RELEASE_6, {&us_mips64el, "Mips", "mips64el-linux", "mips64r6", "", "", NULL, true}},
    {US_MIPS_RELEASE_6, {&us_mips64, "Mips", "mips64-linux", "mips64r6", "", "", NULL, true}},
    {US_MIPS_RELEASE_6, {&us_mipsel, "Mips", "mipsel-linux", "mips32r6", "", "", NULL, true}},
    {US_MIPS_RELEASE_6, {&us_mips, "Mips", "mips-linux", "mips32r6", "", "", NULL, true}},
    {US_MIPS_OCTEON, {&us_mips64el, "Mips", "mips64el-linux", "octeon+", "", "", NULL, true}},
    {US_MIPS_OCTEON, {&us_mips64, "Mips", "mips64-linux", "octeon+", "", "", NULL, true}},
};

const struct us_dialect *us_dialect_of(const struct us_code *code)
{
    for (size_t i = 0; i < US_COUNT_OF(variants) && !code->compact; i++)
        if (variants[i].dialect.arch == code->arch && variants[i].extension & code->extensions)
            return &variants[i].dialect;
    for (size_t i = 0; i < US_COUNT_OF(dialects); i++)
        if (dialects[i].arch == code->arch && (!code->compact || dialects[i].compact_triple))
            return &dialects[i];
    return NULL;
}
