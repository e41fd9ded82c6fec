/* Finds descriptors. */
#include "arch/arch.h"

#include "arch/host.h"
#include "base/error.h"

static const struct us_arch *const all[] = {
    &us_x86_64,  &us_i386,  &us_aarch64,     &us_arm,      &us_ppc64le, &us_ppc64,  &us_ppc,
    &us_riscv64, &us_s390x, &us_loongarch64, &us_mips64el, &us_mips64,  &us_mipsel, &us_mips};

/* The first prefix that fits, in a descriptor of the right byte order, wins. */
static const struct {
    const char *prefix;
    const struct us_arch *arch;
} spellings[] = {
    {"x86_64", &us_x86_64},
    {"amd64", &us_x86_64},
    {"i386", &us_i386},
    {"i486", &us_i386},
    {"i586", &us_i386},
    {"i686", &us_i386},
    {"x86", &us_i386},
    {"aarch64", &us_aarch64},
    {"arm64", &us_aarch64},
    {"arm", &us_arm},
    {"ppc64", &us_ppc64le},
    {"ppc64", &us_ppc64},
    {"powerpc64", &us_ppc64le},
    {"powerpc64", &us_ppc64},
    {"ppc", &us_ppc},
    {"powerpc", &us_ppc},
    {"riscv64", &us_riscv64},
    {"s390x", &us_s390x},
    {"loongarch64", &us_loongarch64},
    {"mips64", &us_mips64el},
    {"mips64", &us_mips64},
    {"mips", &us_mipsel},
    {"mips", &us_mips},
};

const struct us_arch *us_arch_at(size_t index)
{
    return index < US_COUNT_OF(all) ? all[index] : NULL;
}

const struct us_arch *us_arch_by_name(const char *name, bool big_endian)
{
    for (size_t i = 0; name && i < US_COUNT_OF(spellings); i++)
        if (spellings[i].arch->big_endian == big_endian &&
            strncmp(name, spellings[i].prefix, strlen(spellings[i].prefix)) == 0)
            return spellings[i].arch;
    return NULL;
}

const struct us_arch *us_arch_by_elf(unsigned machine, bool is_64_bit, bool big_endian)
{
    for (size_t i = 0; i < US_COUNT_OF(all); i++)
        if (all[i]->elf_machine == machine && (all[i]->word_size == 8) == is_64_bit &&
            all[i]->big_endian == big_endian)
            return all[i];
    return NULL;
}

const struct us_arch *us_arch_by_register_mask(uint64_t mask, bool big_endian)
{
    /* perf asks the same of arm and i386, and of both sizes of powerpc, where the ABI word tells.
     * Nothing tells riscv64 from loongarch64. */
    const struct us_arch *found = NULL;
    for (size_t i = 0; i < US_COUNT_OF(all); i++) {
        const struct us_sampling *sampling = &all[i]->sampling;
        if (all[i]->big_endian == big_endian && all[i]->word_size == 8 &&
            (mask & ~(sampling->optional_mask | sampling->extended_mask)) == sampling->user_mask) {
            if (found)
                return NULL;
            found = all[i];
        }
    }
    return found;
}

const struct us_arch *us_arch_host(void)
{
#ifdef US_HOST_ARCH
    return &US_HOST_ARCH;
#else
    return NULL;
#endif
}

const struct us_arch *us_arch_of_task(const struct us_arch *kernel, enum us_abi abi)
{
    if (kernel && abi == US_ABI_32 && kernel->word_size == 8)
        return kernel->compat;
    if (kernel && abi == US_ABI_64 && kernel->word_size == 4)
        for (size_t i = 0; i < US_COUNT_OF(all); i++)
            if (all[i]->compat == kernel)
                return all[i];
    return kernel;
}
