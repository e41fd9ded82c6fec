/* The sources of rules, and the choice among them. Addresses are link-time addresses. */
#ifndef US_UNWIND_SOURCES_H
#define US_UNWIND_SOURCES_H

#include "unwind/module.h"

struct us_site {
    uint64_t address; /* an exact PC, or a return address (not minus one), without the Thumb bit */
    bool exact;
    enum us_isa isa; /* a return address tells; a sampled PC does not */
};

enum us_found { US_FOUND, US_NOT_COVERED, US_MALFORMED };

/* Each fills the whole of `rule` when it returns US_FOUND. */
enum us_found us_eh_frame_rule(struct us_module *module, struct us_site site, struct us_rule *rule);
enum us_found us_debug_frame_rule(struct us_module *module, struct us_site site,
                                  struct us_rule *rule);
enum us_found us_sframe_rule(struct us_module *module, struct us_site site, struct us_rule *rule);
enum us_found us_exidx_rule(struct us_module *module, struct us_site site, struct us_rule *rule);
/* US_MALFORMED means that the function has overwritten its return address, whatever a table may
 * say. `rule` then gives the rest of its frame. */
enum us_found us_code_rule(struct us_module *module, struct us_site site, struct us_rule *rule);

/* The rule that holds if the function starts `distance` bytes before the site. */
enum { US_GUESS_THE_ENTRY = -1 };
enum us_found us_code_rule_from(struct us_module *module, struct us_site site, int distance,
                                struct us_rule *rule);

/* The stretch of code that an address's entry in .ARM.exidx covers; false if it has none. */
bool us_exidx_bounds(const struct us_module *module, uint64_t address, struct us_function *bounds);

/* Whether the instructions from `site` are seen to lead to a return or a tail call. */
bool us_code_can_return(struct us_module *module, struct us_site site);

/* Whether the instruction that ends at a return address is a call. */
bool us_follows_call(struct us_module *module, struct us_site site);
bool us_is_trampoline(const struct us_module *module, struct us_site site);

/* The address whose row in a table applies: a return address may lie past its function. */
static inline uint64_t us_site_row(struct us_site site)
{
    return site.address - !site.exact;
}

/* The rule of a signal trampoline or of a table, else of code reading. `disputed` is set when a
 * table is of a kind that can be wrong here and the code says otherwise. */
enum us_found us_first_rule(struct us_module *module, struct us_site site, struct us_rule *rule,
                            bool *disputed);

/* The best rule that any source has for `site`: the first, unless that is disputed. Frame pointers
 * are left to the walk, which can check them. Not cached. */
enum us_found us_choose_rule(struct us_module *module, struct us_site site, struct us_rule *rule);

#endif
