/* Gives the unwinding library any bytes as a module, and unwinds from a place in it. The input is
 * also the stack. */
#include "arch/arch.h"

#include <elf.h>
#include <unspool/unwind.h>

enum { STACK = 0x7f000000, CAPACITY = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(Elf32_Ehdr))
        return 0;
    bool big_endian = data[EI_DATA] == ELFDATA2MSB;
    const struct us_arch *arch =
        us_arch_by_elf(us_load16(data + offsetof(Elf32_Ehdr, e_machine), big_endian),
                       data[EI_CLASS] == ELFCLASS64, big_endian);
    struct unspool_unwinder_options options = {sizeof options, arch ? arch->name : "arm"};
    struct unspool_unwinder *unwinder = unspool_unwinder_create(&options, NULL);
    struct unspool_module module = {sizeof module, data, size, 0};
    if (unwinder && unspool_unwinder_add(unwinder, &module, NULL) == UNSPOOL_OK) {
        /* The header's padding chooses the PC, and which registers hold it rather than SP. */
        uint64_t pc = us_load16(data + EI_PAD, false);
        uint32_t choice = ~us_load32(data + EI_PAD + 2, false);
        struct unspool_regs regs = {.mask = UINT64_MAX};
        for (unsigned bit = 0; bit < 64; bit++)
            regs.value[bit] = bit >= 32 || choice >> bit & 1 ? pc : STACK;
        struct unspool_unwound_frame frames[CAPACITY];
        unspool_unwind(unwinder, &regs, &(struct unspool_memory){STACK, data, size}, frames,
                       CAPACITY, NULL);
    }
    unspool_unwinder_destroy(unwinder);
    return 0;
}
