#include "profile/wait_shape.h"

#include "sys/file.h"

enum { USER_FRAMES = 24 };

/* Each list holds parts of names, separated by spaces. */
struct rule {
    enum us_wait kind;
    const char *parts;
};

static const struct rule kernel_rules[] = {
    {US_WAIT_DISK, "io_schedule folio_wait wait_on_page wait_on_buffer jbd2_ blk_ submit_bio fsync "
                   "ksys_sync sync_inodes filemap_ ext4_ xfs_ xlog_ btrfs_ f2fs_ balance_dirty "
                   "swap_page read_events iomap_"},
    {US_WAIT_LOCK, "futex flock fcntl_setlk locks_lock posix_lock semtimedop rwsem_down mutex_lock "
                   "down_read down_write"},
    {US_WAIT_NETWORK, "sk_wait sk_stream_wait skb_wait inet_ inet6_ tcp_ udp_ unix_ sock_ "
                      "sys_accept sys_connect sys_recv sys_send rpc_wait"},
    {US_WAIT_SLEEP, "nanosleep sys_pause sigsuspend sigtimedwait timerfd_read"},
    {US_WAIT_POLL, "ep_poll epoll_ do_select sys_select do_poll sys_poll sys_ppoll io_cqring_wait"},
    {US_WAIT_PIPE, "pipe_read pipe_write pipe_wait fifo_open eventfd_"},
    {US_WAIT_TERMINAL, "tty_read tty_write"},
    {US_WAIT_CHILD, "kernel_wait kernel_clone vfork"},
    {US_WAIT_STOPPED, "do_signal_stop ptrace_stop refrigerator do_freezer_trap"},
};

/* For a stack whose kernel frames are missing, or have no names. */
static const struct rule call_rules[] = {
    {US_WAIT_LOCK, "pthread_mutex pthread_cond pthread_rwlock pthread_barrier sem_wait "
                   "sem_timedwait futex lll_lock flock"},
    {US_WAIT_DISK, "fsync fdatasync msync pread pwrite"},
    {US_WAIT_NETWORK, "recv send accept connect"},
    {US_WAIT_SLEEP, "sleep pause sigsuspend sigwait sigtimedwait"},
    {US_WAIT_POLL, "poll select"},
    {US_WAIT_CHILD, "waitpid wait4 waitid"},
};

/* The kernel sees a lock in these. */
static const char joins[] = "pthread_join pthread_clockjoin pthread_timedjoin thrd_join";

/* Where the C library is linked in, these are all that tells its inner functions from its calls. */
static const char plumbing[] = "lll_lock_wait futex_abstimed futex_lock_pi syscall_cancel "
                               "kernel_vsyscall libc_do_syscall syscall_cp";

static bool has_part(const char *name, const char *parts)
{
    size_t name_length = strlen(name);
    for (size_t length; *parts; parts += length + (parts[length] == ' ')) {
        length = strcspn(parts, " ");
        if (memmem(name, name_length, parts, length))
            return true;
    }
    return false;
}

/* Whether a word of the name starts with one of the parts, so that "sock_" is not in "vsock_". */
static bool has_word(const char *name, const char *parts)
{
    for (size_t length; *parts; parts += length + (parts[length] == ' ')) {
        length = strcspn(parts, " ");
        for (const char *word = name; word; word = strchr(word, '_'), word += word != NULL)
            if (*word == *parts && !strncmp(word, parts, length))
                return true;
    }
    return false;
}

bool us_inner_frames_add(struct us_inner_frames *frames, const struct us_location *location,
                         bool kernel)
{
    const char *function = us_location_physical(location)->function;
    frames->items[frames->count++] = (struct us_inner_frame){
        function ? function : "", location->binary ? location->binary->name : "", kernel};
    return frames->count < US_INNER_FRAMES &&
           (frames->count < USER_FRAMES || frames->items[frames->count - USER_FRAMES].kernel);
}

static size_t count_kernel_frames(const struct us_inner_frames *frames)
{
    size_t count = 0;
    while (count < frames->count && frames->items[count].kernel)
        count++;
    return count;
}

/* One past the outermost of the kernel's frames that has one of the words; zero if none has. */
static size_t through_last(const struct us_inner_frames *frames, const char *words)
{
    size_t count = count_kernel_frames(frames);
    while (count && !has_word(frames->items[count - 1].function, words))
        count--;
    return count;
}

static bool is_in_c_library(const struct us_inner_frame *frame)
{
    static const char *const files[] = {"libc.so", "libc-", "libpthread", "ld-musl", "libc.musl"};
    for (size_t i = 0; i < US_COUNT_OF(files); i++)
        if (!strncmp(us_base_name(frame->binary), files[i], strlen(files[i])))
            return true;
    return false;
}

/* The function of the C library that the program called, or the function that calls the kernel by
 * itself. */
static size_t find_call(const struct us_inner_frames *frames, size_t innermost)
{
    size_t call = innermost;
    for (; call + 1 < frames->count; call++) {
        const struct us_inner_frame *frame = &frames->items[call];
        bool is_inner = is_in_c_library(frame) ? is_in_c_library(frame + 1)
                                               : has_part(frame->function, plumbing);
        if (!is_inner && strcmp(frame->function, "syscall") != 0)
            return call;
    }
    /* The library's own code, as at the start of a thread, unless the stack is cut. */
    return innermost;
}

static enum us_wait kind_of_block(const struct us_inner_frames *frames, size_t call)
{
    size_t kernel_count = count_kernel_frames(frames);
    for (size_t at = kernel_count; at <= call && at < frames->count; at++)
        if (has_part(frames->items[at].function, joins))
            return US_WAIT_CHILD;
    for (size_t at = 0; at < kernel_count; at++)
        for (size_t i = 0; i < US_COUNT_OF(kernel_rules); i++)
            if (has_word(frames->items[at].function, kernel_rules[i].parts))
                return kernel_rules[i].kind;
    if (kernel_count && *frames->items[kernel_count - 1].function)
        return US_WAIT_BLOCKED;
    for (size_t at = kernel_count; at <= call && at < frames->count; at++)
        for (size_t i = 0; i < US_COUNT_OF(call_rules); i++)
            if ((is_in_c_library(&frames->items[at]) || *frames->items[at].function == '_') &&
                has_part(frames->items[at].function, call_rules[i].parts))
                return call_rules[i].kind;
    return US_WAIT_BLOCKED;
}

/* The scheduler's frames, with those of the tracing inside it. Frames without names say nothing
 * either. */
static size_t count_scheduler_frames(const struct us_inner_frames *frames)
{
    size_t count = through_last(frames, "schedule cond_resched");
    while (count < frames->count && frames->items[count].kernel && !*frames->items[count].function)
        count++;
    return count;
}

struct us_wait_shape us_shape_of_wait(enum us_wait recorded, const struct us_inner_frames *frames)
{
    size_t kernel_count = count_kernel_frames(frames);
    struct us_wait_shape shape = {recorded, count_scheduler_frames(frames), kernel_count};
    if (kernel_count == frames->count) {
        shape.folded -= shape.folded && shape.folded == frames->count;
        shape.call = shape.folded;
    } else if (recorded == US_WAIT_PREEMPTED) {
        shape.folded = kernel_count; /* mostly those of the interrupt that took the CPU away */
    } else {
        shape.call = find_call(frames, kernel_count);
    }
    if (recorded == US_WAIT_BLOCKED)
        shape.kind = kind_of_block(frames, shape.call);
    return shape;
}

struct us_waker_shape us_shape_of_waker(const struct us_inner_frames *frames)
{
    /* Work that a thread's own call brings about, as on the loopback device, has none of these. */
    struct us_waker_shape shape = {
        through_last(frames, "try_to_wake_up sched_waking sched_wakeup_template bpf_trace_run "
                             "wake_up_q wake_up_process wake_up_state wake_function"),
        through_last(frames, "hrtimer_interrupt hrtimer_run_queues handle_irq_event handle_percpu "
                             "irq_exit irq_work_run flush_smp_call_function run_timer_softirq "
                             "call_timer_fn")};
    size_t own = shape.interrupt ? shape.interrupt : frames->count;
    shape.folded = shape.folded < own ? shape.folded : own - (own != 0);
    return shape;
}
