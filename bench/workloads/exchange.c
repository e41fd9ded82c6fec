/* Two processes pass a byte to and fro through pipes, so that they do little but switch.
 * Usage: exchange COUNT [apart]. They share one CPU, where a switch costs least, unless told apart.
 */
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    int there[2];
    int back[2];
    if (count < 2 || pipe(there) || pipe(back))
        return 2;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    if (count == 2 && sched_setaffinity(0, sizeof one, &one))
        return 1;
    pid_t child = fork();
    char byte = 0;
    for (long left = strtol(arguments[1], NULL, 10); child >= 0 && left > 0; left--) {
        ssize_t moved = child ? write(there[1], &byte, 1) : read(there[0], &byte, 1);
        if (moved != 1 || (child ? read(back[0], &byte, 1) : write(back[1], &byte, 1)) != 1)
            return 1;
    }
    return child < 0 || (child && waitpid(child, NULL, 0) != child);
}
