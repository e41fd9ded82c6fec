/* The program talks to the stepper by closing these descriptors, which do not exist. */
#ifndef US_TESTS_PROGRAM_MARKS_H
#define US_TESTS_PROGRAM_MARKS_H

enum {
    MARK_START = 0x2b5e0001,
    MARK_INTERRUPT, /* send signals from now on */
    MARK_QUIET,
    MARK_STOP,
    MARK_ALONE, /* hold every other thread at its next system call */
};

#endif
