#include "record/refusal.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { CAPABILITY_IPC_LOCK = 14, CAPABILITY_SYS_ADMIN = 21, CAPABILITY_PERFMON = 38 };

/* Only the first user namespace maps every id. */
static bool in_user_namespace(void)
{
    char *map = us_system_file(NULL, "/proc/self/uid_map");
    bool inside = map && !strstr(map, "4294967295");
    free(map);
    return inside;
}

struct us_rights us_current_rights(void)
{
    uint64_t capabilities = 0;
    uint64_t seccomp = 0;
    if (!in_user_namespace())
        us_task_status((uint32_t)getpid(), "CapEff", 16, &capabilities);
    us_task_status((uint32_t)getpid(), "Seccomp", 10, &seccomp);
    long long paranoid = us_kernel_setting("perf_event_paranoid", 2);
    return (struct us_rights){
        .paranoid = paranoid,
        .has_perf_events = !access("/proc/sys/kernel/perf_event_paranoid", F_OK),
        .privileged =
            (capabilities >> CAPABILITY_SYS_ADMIN | capabilities >> CAPABILITY_PERFMON) & 1,
        .locks_memory = paranoid < 0 || (capabilities >> CAPABILITY_IPC_LOCK & 1),
        .filtered = seccomp != 0,
    };
}

static void explain_denial(const struct us_refusal *refusal, const struct us_rights *rights,
                           struct us_error *error)
{
    const char *wish = "sampling";
    int level = 2;
    if (refusal->attr->type == PERF_TYPE_TRACEPOINT && refusal->cause == EPERM &&
        !rights->filtered) {
        wish = "recording a tracepoint's data";
        level = -1;
    } else if (refusal->system_wide) {
        wish = "sampling other users' processes";
        level = 0;
    } else if (!refusal->attr->exclude_kernel) {
        wish = "sampling in the kernel";
        level = 1;
    }
    /* The kernel's own checks give EACCES, bar the one for tracepoints. */
    if (rights->filtered && refusal->cause != EACCES)
        us_fail(error, US_ERROR_SYSTEM,
                "a seccomp filter forbids perf_event_open, as containers do by default; start the "
                "container with `--cap-add PERFMON`, or record from the host with -p or -G");
    else if (!rights->privileged && rights->paranoid > level)
        us_fail(error, US_ERROR_SYSTEM,
                "cannot record %s: kernel.perf_event_paranoid is %lld, which keeps %s for root; "
                "run `sudo sysctl kernel.perf_event_paranoid=%d`, or run unspool with sudo",
                refusal->event, rights->paranoid, wish, level);
    else if (!rights->privileged && refusal->attached)
        us_fail(error, US_ERROR_SYSTEM,
                "cannot attach to %u: it belongs to another user or has changed its privileges; "
                "run unspool with sudo",
                refusal->attached);
    else
        us_fail(error, US_ERROR_SYSTEM,
                "cannot record %s although kernel.perf_event_paranoid allows it; SELinux, AppArmor "
                "or kernel lockdown may forbid it, and `sudo dmesg` then says so%s",
                refusal->event, rights->privileged ? "" : "; otherwise run unspool with sudo");
}

static const char *other_cause(const struct us_refusal *refusal)
{
    const struct perf_event_attr *attr = refusal->attr;
    bool hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
    /* The event itself was accepted before the cgroup was tried. */
    if (refusal->in_cgroup &&
        (refusal->cause == ENOENT || refusal->cause == EINVAL || refusal->cause == EBADF))
        return "the cgroup has no perf_event controller; the kernel needs CONFIG_CGROUP_PERF, and "
               "may start it only once something is written to the top cgroup.subtree_control";
    switch (refusal->cause) {
    case ENOSYS:
        return "this kernel, emulator or sandbox has no perf_event_open; a kernel needs "
               "CONFIG_PERF_EVENTS, and CONFIG_HAVE_PERF_USER_STACK_DUMP for all but -g";
    case EMFILE:
    case ENFILE:
        return "too many open files, as each event needs one for each thread on each CPU; raise "
               "`ulimit -n`, or record with -a or -G";
    case EBUSY:
        return "another program has the PMU to itself; stop it, or use -e cpu-clock";
    case ESRCH:
        return "the target has exited";
    case ENOENT:
    case ENODEV:
    case ENXIO:
    case EOPNOTSUPP:
    case EINVAL:
        if (attr->precise_ip)
            return "the processor does not sample it that precisely; use :P, or fewer p";
        if (hardware)
            return "the processor cannot sample it, or a virtual machine hides the PMU; "
                   "-e cpu-clock works everywhere";
        return "the kernel does not accept it with these options (Linux 4.1 or later is needed)";
    default:
        return NULL;
    }
}

bool us_explain_refusal(const struct us_refusal *refusal, const struct us_rights *rights,
                        struct us_error *error)
{
    const char *cause = other_cause(refusal);
    if (refusal->cause == EACCES || refusal->cause == EPERM ||
        (refusal->cause == ENOSYS && rights->filtered && rights->has_perf_events)) {
        explain_denial(refusal, rights, error);
    } else if (cause) {
        us_fail(error, US_ERROR_SYSTEM, "cannot record %s: %s", refusal->event, cause);
    } else {
        errno = refusal->cause;
        us_fail_errno(error, "cannot record %s", refusal->event);
    }
    error->system_error = refusal->cause;
    return false;
}
