/* The simple rules of one binary, which nearly all are. Whichever thread works one out leaves it
 * here for the others. Nothing waits: a rule that cannot be added is worked out again. */
#ifndef US_UNWIND_SHARED_RULES_H
#define US_UNWIND_SHARED_RULES_H

#include "unwind/module.h"

struct us_simple_rule {
    int32_t sp_offset;
    int16_t pc_offset, fp_offset;
    uint16_t marks;
};

/* `tag`, of at most 8 bits, is the rest of the key. */
bool us_shared_rules_find(const struct us_module *module, uint64_t address, unsigned tag,
                          struct us_simple_rule *rule);
/* False if there is no room for it. */
bool us_shared_rules_add(struct us_module *module, uint64_t address, unsigned tag,
                         struct us_simple_rule rule);
void us_shared_rules_free(struct us_module *module);

#endif
