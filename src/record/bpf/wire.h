/* What the BPF programs and the recorder tell each other; both are compiled with this file.
 *
 * The programs write pieces into the ring that holds their CPU's samples, each as the raw data of a
 * record. One ring keeps a stack next to its sample, and counts what is lost of either. */
#ifndef US_RECORD_BPF_WIRE_H
#define US_RECORD_BPF_WIRE_H

#include "arch/kernel_fields.h"

#include <stdint.h>

enum {
    US_WIRE_PAGE = 4096,       /* whatever the kernel's own pages are */
    US_WIRE_INLINE = 16 << 10, /* a stack up to this size travels in one piece */
    US_WIRE_MAX_STACK = 4 << 20,
    US_WIRE_MAX_PAGES = US_WIRE_MAX_STACK / US_WIRE_PAGE,
    US_WIRE_RUNTIME = 20 << 10, /* room for what a language runtime adds to a stack */
    US_WIRE_REGISTERS = 48,
    US_WIRE_KERNEL_FRAMES = 64,
    US_WIRE_CHAIN = 127, /* the kernel's usual limit */
    US_WIRE_STASHES = 512,
    US_WIRE_JOURNAL = 1 << 15,
};

/* A lane is the working memory of programs on a CPU. Each here can interrupt those after it. */
enum us_wire_lane {
    US_LANE_OF_EVENTS,
    US_LANE_OF_WAKERS,
    US_LANE_OF_RESUMES,
    US_WIRE_LANES_PER_CPU
};

/* The fields of the kernel's structures that the programs read. */
#define US_KERNEL_FIELDS(X)                                                                        \
    X(FLAGS, "task_struct.flags")                                                                  \
    X(THREAD_ID, "task_struct.pid")                                                                \
    X(PROCESS_ID, "task_struct.tgid")                                                              \
    X(MEMORY, "task_struct.mm")                                                                    \
    X(IDS, "task_struct.thread_pid")                                                               \
    X(CLEARED_AT_EXIT, "task_struct.clear_child_tid")                                              \
    X(START_TIME, "task_struct.start_time")                                                        \
    X(RUN_TIME, "task_struct.se.sum_exec_runtime")                                                 \
    X(STACK_START, "mm_struct.start_stack")                                                        \
    X(CODE_END, "mm_struct.end_code")                                                              \
    X(MAPPING_END, "vm_area_struct.vm_end")                                                        \
    X(ID_LEVEL, "pid.level")                                                                       \
    X(ID_NUMBERS, "pid.numbers")                                                                   \
    X(NAMESPACE_INODE, "pid_namespace.ns.inum")

/* What only newer kernels have. */
#define US_NEWER_TYPES(X)                                                                          \
    X(RESUME_TRACEPOINT, "btf_trace_sched_exit_tp")                                                \
    X(STATE, "task_struct.__state")                                                                \
    X(IS_QUEUED, "task_struct.on_rq")                                                              \
    X(LEAVES_QUEUE_LATE, "task_struct.se.sched_delayed")                                           \
    X(PERF_EVENTS, "task_struct.perf_event_ctxp")

#define US_ALL_FIELDS(X) US_KERNEL_FIELDS(X) US_CPU_FIELDS(X) US_NEWER_TYPES(X)
#define US_FIELD_NUMBER(name, path) US_FIELD_##name,
enum { US_ALL_FIELDS(US_FIELD_NUMBER) US_FIELD_COUNT };
#define US_FIELD_ABSENT UINT32_MAX

/* Fixed before the programs are loaded. */
struct us_wire_settings {
    uint64_t wait_period;       /* nanoseconds; zero when waits are not recorded */
    uint32_t cookie;            /* tells a piece from a sample */
    uint32_t shadow_pages;      /* for each CPU: the outermost pages, as they were last sent */
    uint32_t pid_namespace;     /* the recorder's, by its inode */
    uint32_t journals_switches; /* the kernel writes no records of them */
    uint32_t system_wide;
    uint32_t writes_samples;         /* in the kernel's stead */
    uint32_t fields[US_FIELD_COUNT]; /* their offsets */
};

enum us_wire_kind {
    US_WIRE_STACK_PAGE,   /* struct us_wire_page; it belongs to the next copy in its lane */
    US_WIRE_SAMPLE,       /* struct us_wire_sample; the kernel's own sample follows */
    US_WIRE_WHOLE_SAMPLE, /* struct us_wire_whole_sample, of the first event */
    US_WIRE_SWITCH,       /* struct us_wire_spilled_switch */
    US_WIRE_WAIT,         /* struct us_wire_moment, as are the rest: a wait is about to begin */
    US_WIRE_CHOSEN_WAIT,  /* the thread's last wait, chosen by its length once it was over */
    US_WIRE_WAKER,
};

struct us_wire_piece {
    uint32_t raw_size; /* the kernel's field: a program's output starts after it */
    uint32_t cookie;
    uint16_t kind, lane;
    uint32_t number; /* of a page, from the outer end of the stack; of a sample, in its lane */
};

struct us_wire_page {
    struct us_wire_piece piece;
    uint64_t words[US_WIRE_PAGE / 8];
};

/* A thread's stack, from its red zone on. Only the part of `bytes` that is in use is sent. */
struct us_wire_copy {
    uint64_t address;
    uint32_t size;
    /* Zero if the stack opens `bytes`. Otherwise it is in so many pages, the innermost of which
     * holds `address`, and `bytes` opens with a bit for each page that could not be read. A page
     * that is neither absent nor sent is as it was last sent. */
    uint32_t pages;
    uint32_t runtime_offset, runtime_size; /* within `bytes` */
    uint8_t bytes[US_WIRE_INLINE + US_WIRE_RUNTIME];
};

struct us_wire_sample {
    struct us_wire_piece piece;
    struct us_wire_copy copy;
};

/* Its thread, time and IP are those of the record that holds it. */
struct us_wire_whole_sample {
    struct us_wire_piece piece;
    uint64_t period;
    uint32_t abi;
    uint16_t kernel_count, user_count; /* of the chain, which follows the copy at the next word */
    uint64_t registers[US_WIRE_REGISTERS];
    struct us_wire_copy copy;
    uint64_t room_for_chain[US_WIRE_CHAIN];
};

/* What a sample of the kernel's would have said of a thread. */
struct us_wire_state {
    uint64_t stack_top, thread_pointer; /* only of a sleeper; zero when unknown */
    uint32_t abi; /* PERF_SAMPLE_REGS_ABI_*; none for a thread without a user side */
    uint32_t kernel_count;
    uint64_t registers[US_WIRE_REGISTERS]; /* by perf's numbers */
    uint64_t kernel[US_WIRE_KERNEL_FRAMES];
};

struct us_wire_moment {
    struct us_wire_piece piece;
    uint64_t time;
    uint32_t waiter;  /* the thread's id, as the recorder sees it */
    uint32_t foreign; /* the waker is not being recorded, so its user side is left out */
    char comm[16];    /* of a waker */
    struct us_wire_state state;
    struct us_wire_copy copy;
};

enum us_wire_turn { US_WIRE_ARRIVES, US_WIRE_BLOCKS, US_WIRE_IS_PREEMPTED };

struct us_wire_switch {
    uint64_t time;
    uint32_t thread; /* as the recorder sees it; one that arrives may be nobody whom it records */
    uint32_t turn;
};

/* A CPU's context switches, in a ring that the recorder maps. An entry takes a few stores, where
 * each record of the kernel's takes a tenth of the switch itself. */
struct us_wire_journal {
    _Alignas(64) uint32_t written; /* some recorders cannot load more at once */
    _Alignas(64) uint32_t read;
    struct us_wire_switch entries[US_WIRE_JOURNAL];
};

/* One that found its journal full. */
struct us_wire_spilled_switch {
    struct us_wire_piece piece;
    struct us_wire_switch entry;
};

/* A thread may end before a period's worth of waiting, so this many of its waits are always kept.
 */
enum { US_WIRE_FIRST_WAITS = 8 };

/* What the programs know of a thread that is being recorded. */
struct us_wire_thread {
    uint64_t start_time; /* ids are used again */
    uint64_t left_at;    /* its CPU; zero once it is known to have one again */
    uint64_t run_time, threshold, last_wait;
    uint32_t id; /* as the recorder sees it */
    uint8_t owes_stack, is_preempted;
    uint16_t first_waits; /* counts up to US_WIRE_FIRST_WAITS */
    struct us_wire_choosing {
        uint64_t until_choice; /* so much of short waits is passed over first; zero at the start */
        uint64_t delay;        /* of that choice, past the end of its period */
    } blocked, preempted;
};

struct us_wire_description {
    struct us_wire_state state;
    struct us_wire_thread thread;
    int kernel_id;
    uint32_t unused;
};

/* Where a thread's stack waits until the length of its wait is known. The recorder maps these, to
 * take the last wait of a thread that ends, and the waits that outlast the recording. */
struct us_wire_stash {
    uint32_t owner; /* a thread as the recorder sees it; zero when free */
    uint32_t size;  /* of the part of `moment` that is in use */
    struct us_wire_moment moment;
};

#endif
