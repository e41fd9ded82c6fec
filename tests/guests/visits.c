/* Visits the kernel in every way that shapes what a sample knows of a task: system calls, page
 * faults and both kinds of signal. test_kernels.py lists the call paths.
 * Usage: visits ROUNDS */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Built with -fno-optimize-sibling-calls, so that every call leaves a frame. */
#define FUNCTION __attribute__((noinline))

enum { SPINS = 2000, BYTES = 1 << 16 };

static volatile unsigned sink;
static char buffer[BYTES];

FUNCTION void spin(void)
{
    for (int i = 0; i < SPINS; i++)
        sink++;
}

FUNCTION void on_signal(int number)
{
    sink += (unsigned)number;
    spin();
}

FUNCTION void on_siginfo(int number, siginfo_t *info, void *context)
{
    sink += (unsigned)(number + info->si_code + !context);
    spin();
}

FUNCTION void send_signals(void)
{
    kill(getpid(), SIGUSR1);
    kill(getpid(), SIGUSR2);
}

FUNCTION void read_zeros(int zeros)
{
    sink += (unsigned)read(zeros, buffer, BYTES);
}

FUNCTION void fault(void)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *(volatile char *)page = 1;
    munmap(page, 1);
}

/* Only the frame pointer tells where this frame ends, and it differs from round to round. */
FUNCTION void variable_frame(int zeros, size_t size)
{
    volatile char bytes[size];
    bytes[0] = 0;
    read_zeros(zeros);
    fault();
    sink += (unsigned)bytes[0];
}

FUNCTION void descend(int zeros, unsigned depth)
{
    if (depth)
        descend(zeros, depth - 1);
    else
        variable_frame(zeros, 1 + sink % 500);
    sink++;
}

int main(int count, char **arguments)
{
    int zeros = open("/dev/zero", O_RDONLY);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = on_siginfo, .sa_flags = SA_SIGINFO},
              NULL);
    for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 0; left > 0; left--) {
        send_signals();
        read_zeros(zeros);
        descend(zeros, (unsigned)left % 3);
    }
    return 0;
}
