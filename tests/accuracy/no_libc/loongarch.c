/* What the stepped program needs of a C library. Debian 12 has none for LoongArch, and later ones
 * use vector instructions that its qemu lacks. Takes the place of ../program/library.c. */
#include "../program/program.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CLOSE = 57, EXIT_GROUP = 94, KILL = 129, RT_SIGACTION = 134, GETPID = 172 };

long call_kernel(long first, long second, long third, long fourth, long number);

#define FUNCTION(name, body)                                                                       \
    ".globl " name "\n.type " name ", @function\n" name ":\n" body ".size " name ", . - " name "\n"
#define EACH_KEPT(operation)                                                                       \
    ".irp n, 1,3,22,23,24,25,26,27,28,29,30,31\n" operation " $r\\n, $a0, 8 * \\n\n.endr\n"

__asm__(".text\n" FUNCTION("_start", "ld.d $a0, $sp, 0\nmove $fp, $zero\nbl main\nbreak 0\n"));
__asm__(FUNCTION("call_kernel", "move $a7, $a4\nsyscall 0\nret\n"));
__asm__(FUNCTION("_setjmp", EACH_KEPT("st.d") "move $a0, $zero\nret\n"));
__asm__(FUNCTION("longjmp", EACH_KEPT("ld.d") "li.w $a0, 1\nret\n"));

int close(int descriptor)
{
    return (int)call_kernel(descriptor, 0, 0, 0, CLOSE);
}

int raise(int number)
{
    return (int)call_kernel(call_kernel(0, 0, 0, 0, GETPID), number, 0, 0, KILL);
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    long kernels[4] = {(long)action->sa_handler, action->sa_flags}; /* no signal is masked */
    return (int)call_kernel(number, (long)kernels, (long)old, sizeof(long), RT_SIGACTION);
}

static void (*at_exit)(void);

int atexit(void (*function)(void))
{
    at_exit = function;
    return 0;
}

void exit(int status)
{
    at_exit();
    for (;;)
        call_kernel(status, 0, 0, 0, EXIT_GROUP);
}

void abort(void)
{
    __builtin_trap();
}

void *memset(void *bytes, int value, size_t size)
{
    while (size--)
        ((volatile char *)bytes)[size] = (char)value;
    return bytes;
}

void *memcpy(void *to, const void *from, size_t size)
{
    while (size--)
        ((volatile char *)to)[size] = ((const char *)from)[size];
    return to;
}

void run_library(long seed)
{
    static jmp_buf escape;
    if (setjmp(escape) == 0)
        give_up(escape, seed);
    sink = 0;
}
