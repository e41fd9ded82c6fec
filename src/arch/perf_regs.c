/* From a sample's registers, in the kernel's numbering, to the unwinder's. */
#include "arch/arch.h"

const char *us_arch_register_name(const struct us_arch *kernel, unsigned bit)
{
    return kernel && bit < kernel->layout->name_count ? kernel->layout->names[bit] : NULL;
}

bool us_perf_regs_get(const struct us_perf_regs *recorded, unsigned bit, uint64_t *value)
{
    if (recorded->abi == US_ABI_NONE || bit >= 64 || !(recorded->mask >> bit & 1))
        return false;
    unsigned index = (unsigned)__builtin_popcountll(recorded->mask & ((UINT64_C(1) << bit) - 1));
    *value = us_word(recorded->values, index);
    return index < recorded->values.count;
}

bool us_arch_import_regs(const struct us_arch *kernel, const struct us_arch *task,
                         const struct us_perf_regs *recorded, uint64_t user_ip,
                         struct us_regs *regs)
{
    /* Under a 32-bit name, only a 64-bit kernel can have recorded a 64-bit task. */
    const struct us_layout *layout = task->compat == kernel ? task->layout : kernel->layout;
    /* A 64-bit kernel leaves whatever it likes in the upper half of a 32-bit task's registers. */
    uint64_t width = task->word_size == 8 ? UINT64_MAX : UINT32_MAX;
    uint64_t left = recorded->abi == US_ABI_NONE ? 0 : recorded->mask;
    const struct us_slots *slots = task->word_size == 8 ? layout->wide : layout->narrow;
    const struct us_words values = recorded->values;

    uint64_t known = 0;
    regs->pc = 0;
    for (uint32_t index = 0; left && index < values.count; index++, left &= left - 1) {
        unsigned bit = (unsigned)__builtin_ctzll(left);
        if (slots->bits >> bit & 1) {
            unsigned slot = slots->slot[bit];
            regs->value[slot] = us_word(values, index) & width;
            known |= UINT64_C(1) << slot;
        } else if (bit == layout->pc_bit) {
            regs->pc = us_word(values, index) & width;
        }
    }
    regs->known = known;
    if (layout->mend)
        layout->mend(task, recorded, user_ip, regs);
    if (!regs->pc)
        regs->pc = user_ip & width;
    return regs->pc != 0;
}

bool us_arch_import_own_regs(const struct us_arch *arch, uint64_t mask, const uint64_t values[64],
                             struct us_regs *regs)
{
    const struct us_layout *layout = arch->layout;
    const struct us_slots *slots = arch->word_size == 8 ? layout->wide : layout->narrow;
    uint64_t width = arch->word_size == 8 ? UINT64_MAX : UINT32_MAX;
    uint64_t known = 0;
    for (uint64_t left = mask & slots->bits; left; left &= left - 1) {
        int bit = __builtin_ctzll(left);
        unsigned slot = slots->slot[bit];
        regs->value[slot] = values[bit] & width;
        known |= UINT64_C(1) << slot;
    }
    regs->known = known;
    regs->pc = values[layout->pc_bit] & width;
    return mask >> layout->pc_bit & 1;
}
