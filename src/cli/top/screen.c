#include "cli/top/screen.h"

#include "cli/views.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { SEQUENCE_MILLISECONDS = 25, FEWEST_COLUMNS = 20, ESCAPE = 27, DELETE = 127, FORM_FEED = 12 };

/* The alternate screen, without a cursor and without wrapping. */
static const char enter[] = "\033[?1049h\033[?25l\033[?7l";
static const char leave[] = "\033[0m\033[?7h\033[?25h\033[?1049l";
static const int fatal_signals[] = {SIGQUIT, SIGABRT, SIGSEGV, SIGBUS};

static struct us_terminal abilities;

/* Signal handlers need these. */
static int keyboard = -1;
static struct termios usual_mode;
static struct sigaction usual_actions[US_COUNT_OF(fatal_signals)];
static volatile sig_atomic_t needs_drawing;

static void send_text(const char *text, size_t size)
{
    (void)us_write_all(STDOUT_FILENO, (struct us_bytes){(const uint8_t *)text, size});
}

static void take_terminal(void)
{
    struct termios mode = usual_mode;
    mode.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    mode.c_cc[VMIN] = 1;
    mode.c_cc[VTIME] = 0;
    tcsetattr(keyboard, TCSANOW, &mode);
    send_text(enter, strlen(enter));
}

static void give_terminal_back(void)
{
    if (keyboard < 0)
        return;
    send_text(leave, strlen(leave));
    tcsetattr(keyboard, TCSANOW, &usual_mode);
}

static void on_signal(int number)
{
    int saved = errno;
    if (number == SIGTSTP) {
        give_terminal_back();
        raise(SIGSTOP);
        if (keyboard >= 0)
            take_terminal();
    }
    needs_drawing = 1;
    errno = saved;
}

static void on_fatal_signal(int number)
{
    give_terminal_back();
    for (size_t i = 0; i < US_COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &usual_actions[i], NULL);
    /* A fault comes again by itself, with its address. */
    if (number != SIGSEGV && number != SIGBUS)
        raise(number);
}

bool cli_screen_open(const struct cli_call *call, struct us_error *error)
{
    cli_terminal(call, &abilities);
    /* Standard input may be the recording. */
    int descriptor = isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 || tcgetattr(descriptor, &usual_mode) != 0) {
        us_fail_errno(error, "cannot read keys from the terminal");
        if (descriptor >= 0)
            close(descriptor);
        return false;
    }
    keyboard = descriptor;
    atexit(cli_screen_close);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGWINCH, &action, NULL);
    sigaction(SIGTSTP, &action, NULL);
    for (size_t i = 0; i < US_COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = on_fatal_signal},
                  &usual_actions[i]);
    take_terminal();
    return true;
}

void cli_screen_close(void)
{
    give_terminal_back();
    if (keyboard >= 0)
        close(keyboard);
    keyboard = -1;
}

static int read_byte(int milliseconds)
{
    unsigned char byte;
    if (poll(&(struct pollfd){keyboard, POLLIN, 0}, 1, milliseconds) <= 0)
        return CLI_NO_KEY;
    return read(keyboard, &byte, 1) == 1 ? byte : CLI_HUNG_UP;
}

/* After an escape and "[" or "O" come numbers, and then a letter or "~". */
static int read_sequence(void)
{
    static const char letters[] = "ABDCHF";
    static const int lettered[] = {US_KEY_UP,    US_KEY_DOWN, US_KEY_LEFT,
                                   US_KEY_RIGHT, US_KEY_HOME, US_KEY_END};
    static const int numbered[] = {[1] = US_KEY_HOME,      [4] = US_KEY_END,  [5] = US_KEY_PAGE_UP,
                                   [6] = US_KEY_PAGE_DOWN, [7] = US_KEY_HOME, [8] = US_KEY_END};
    size_t number = 0;
    int byte;
    while ((byte = read_byte(SEQUENCE_MILLISECONDS)) >= '0' && byte <= '?')
        number = number < 100 ? number * 10 + (size_t)(byte - '0') : number;
    const char *letter = byte > 0 ? strchr(letters, byte) : NULL;
    if (letter)
        return lettered[letter - letters];
    return byte == '~' && number < US_COUNT_OF(numbered) && numbered[number] ? numbered[number]
                                                                             : CLI_NO_KEY;
}

int cli_screen_key(int milliseconds)
{
    static int ahead = CLI_NO_KEY; /* a byte that turned out not to continue an escape */
    int byte = ahead != CLI_NO_KEY ? ahead : read_byte(needs_drawing ? 0 : milliseconds);
    ahead = CLI_NO_KEY;
    if (byte == ESCAPE) {
        byte = read_byte(SEQUENCE_MILLISECONDS);
        if (byte == '[' || byte == 'O')
            return read_sequence();
        ahead = byte;
        return US_KEY_ESCAPE;
    }
    if (byte == FORM_FEED || (byte == CLI_NO_KEY && needs_drawing)) {
        needs_drawing = 0;
        return CLI_REDRAW;
    }
    return byte == '\r' || byte == '\n'     ? US_KEY_ENTER
           : byte == DELETE || byte == '\b' ? US_KEY_BACKSPACE
                                            : byte;
}

void cli_screen_draw(struct us_browser *browser, const char *status)
{
    struct us_sink lines, screen;
    us_sink_open_memory(&lines);
    us_sink_open_memory(&screen);
    struct us_terminal terminal = abilities;
    terminal.sink = &lines;
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col >= FEWEST_COLUMNS &&
        size.ws_row) {
        terminal.columns = size.ws_col;
        terminal.row_limit = size.ws_row;
    }
    us_browser_draw(browser, &terminal, status);
    const char *line = lines.buffer, *end;
    for (size_t row = 1; !lines.system_error && row <= terminal.row_limit &&
                         (end = memchr(line, '\n', lines.used - (size_t)(line - lines.buffer)));
         row++, line = end + 1) {
        us_put_format(&screen, "\033[%zuH\033[0m\033[2K", row);
        us_put_bytes(&screen, line, (size_t)(end - line));
    }
    if (!screen.system_error)
        send_text(screen.buffer, screen.used);
    us_sink_discard(&lines);
    us_sink_discard(&screen);
}
