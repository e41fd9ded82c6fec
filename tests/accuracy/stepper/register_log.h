/* The guest's registers. qemu 7.2 shows them to no plugin, but with `-singlestep -d cpu,nochain` it
 * prints them to stderr before each instruction, so the plugin reads them back from a pipe. */
#ifndef US_TESTS_STEPPER_REGISTER_LOG_H
#define US_TESTS_STEPPER_REGISTER_LOG_H

#include <stdbool.h>
#include <stdint.h>

enum { LOGGED_NUMBERS = 48 };

/* Makes printing fail at once, which lets the loader run at speed. */
void register_log_mute(void);
void register_log_start(void);

/* The words of eight or more hex digits in the latest dump, in order; 16 digits of longer ones. */
void register_log_read(uint64_t numbers[LOGGED_NUMBERS]);

/* Whether the dump that was read last is of an instruction in a MIPS delay slot. */
bool register_log_in_delay_slot(void);

#endif
