/* cmocka, with the headers that it expects first. */
#ifndef US_TESTS_UNIT_H
#define US_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* cmocka 2 has renamed it, and warns of the old name. The unsigned form draws warnings itself. */
#ifdef assert_uint_in_range
#undef assert_in_range
#define assert_in_range assert_int_in_range
#endif

#define TEST(name) static void name(void **state __attribute__((unused)))

/* A seeded generator for property tests. */
uint64_t test_random(uint64_t *seed);

#endif
