/* Frees what the unwinder has built on a module. */
#include "unwind/shared_rules.h"
#include "unwind/tables/fde.h"

void us_module_release(struct us_module *module)
{
    us_fde_index_free(atomic_exchange(&module->eh_frame_index, NULL));
    us_fde_index_free(atomic_exchange(&module->debug_frame_index, NULL));
    us_shared_rules_free(module);
}
