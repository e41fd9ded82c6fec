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

/* Inlined once for each byte order. */
static inline __attribute__((always_inline)) void
import(const struct us_layout *layout, const struct us_slots *slots, uint64_t left,
       struct us_words values, uint64_t width, struct us_regs *restrict regs)
{
    uint64_t known = 0, pc = 0;
    const uint64_t wanted = slots->bits;
    for (size_t index = 0; left && index < values.count; index++, left &= left - 1) {
        unsigned bit = (unsigned)__builtin_ctzll(left);
        uint64_t value = us_load64(values.data + index * 8, values.big_endian) & width;
        if (wanted >> bit & 1) {
            unsigned slot = slots->slot[bit];
            regs->value[slot] = value;
            known |= UINT64_C(1) << slot;
        } else if (bit == layout->pc_bit) {
            pc = value;
        }
    }
    regs->known = known;
    regs->pc = pc;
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

    if (values.big_endian)
        import(layout, slots, left, (struct us_words){values.data, values.count, true}, width,
               regs);
    else
        import(layout, slots, left, (struct us_words){values.data, values.count, false}, width,
               regs);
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
