/* Spins while its saved frame pointer leads through text, as where a caller keeps data in that
 * register. The kernel's walk then takes the text for return addresses. */
#include <string.h>
#include <time.h>

struct link {
    struct link *next;
    char text[8];
};

__attribute__((noinline)) static void spin(struct link *first, struct link *last)
{
    struct link *volatile *saved = __builtin_frame_address(0);
    last->next = *saved;
    *saved = first;
    while (clock() < CLOCKS_PER_SEC / 20)
        for (volatile int left = 1000000; left;)
            left = left - 1;
    *saved = last->next;
}

int main(void)
{
    struct link links[4];
    for (int i = 0; i < 4; i++) {
        links[i].next = &links[i + 1];
        memcpy(links[i].text, "__SECRET", sizeof links[i].text);
    }
    spin(links, &links[3]);
    return 0;
}
