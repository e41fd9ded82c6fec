/* Decodes instructions written in hex, and says in a line what the decoder made of them. */
#ifndef US_TESTS_DECODING_H
#define US_TESTS_DECODING_H

#include "arch/insn.h"

enum { DECODING_ADDRESS = 0x10000 };

struct decoding {
    /* Bytes in memory order. A `|` marks DECODING_ADDRESS, if that is not the first byte; a `/`
     * marks the end of the instruction, if that is not the last. A leading `~` marks compact code.
     */
    const char *hex;
    /* As in "[r7-8]:8=r6 r7=r7-8", "r0=? call 10020" or "if jump t"; "invalid" if refused. */
    const char *meaning;
};

/* Also checks that an instruction is refused when its last byte is cut off. */
void assert_decoding(const struct us_arch *arch, uint8_t extensions, struct decoding expected);
void assert_decodings(const struct us_arch *arch, const struct decoding *cases, size_t count);
#define ASSERT_DECODINGS(arch, cases) assert_decodings(arch, cases, sizeof(cases) / sizeof *(cases))

bool ends_with_call(const struct us_arch *arch, const char *hex);

/* Random bytes decode within their bounds, to registers that exist, or not at all. */
void assert_decodes_noise_safely(const struct us_arch *arch);

#endif
