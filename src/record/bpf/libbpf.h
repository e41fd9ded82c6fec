/* libbpf, loaded only by a recorder that may use it. */
#ifndef US_RECORD_BPF_LIBBPF_H
#define US_RECORD_BPF_LIBBPF_H

#ifdef UNSPOOL_BPF

#include <bpf/libbpf.h>

/* clang-format off */
#define US_LIBBPF_FUNCTIONS(X) \
    X(libbpf_set_print) \
    X(bpf_object__open_mem) X(bpf_object__load) X(bpf_object__close) \
    X(bpf_object__find_map_by_name) X(bpf_object__find_program_by_name) \
    X(bpf_map__fd) X(bpf_map__set_autocreate) X(bpf_map__set_initial_value) \
    X(bpf_map__autocreate) X(bpf_map__set_max_entries) \
    X(bpf_program__fd) X(bpf_program__set_autoload)
/* clang-format on */

struct us_libbpf {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a member's name */
#define US_LIBBPF_MEMBER(name) __typeof__(name) *name;
    US_LIBBPF_FUNCTIONS(US_LIBBPF_MEMBER)
};

bool us_libbpf_load(struct us_libbpf *libbpf);

#endif
#endif
