/* From event names to what the kernel is asked, against made-up sysfs trees and kernels. */
#include "support/unit.h"

#include "record/negotiate.h"
#include "record/pmu.h"
#include "record/refusal.h"
#include "record/ring_sizes.h"
#include "source/format.h"
#include "sys/dynload.h"

#include <errno.h>
#include <ftw.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KIB = 1024, MIB = 1024 * KIB };

static char folder[] = "/tmp/unspool-test-XXXXXX";
static struct us_error error;

static void put_file(const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int make_tree(void **state)
{
    (void)state;
    setenv("LIBPFM_FORCE_PMU", "skl", true);
    if (!mkdtemp(folder))
        return -1;
    put_file("cpu_core/type", "4\n");
    put_file("cpu_core/cpus", "0-3\n");
    put_file("cpu_core/format/event", "config:0-7,32-35\n");
    put_file("cpu_core/format/umask", "config:8-15\n");
    put_file("cpu_core/format/ldlat", "config1:0-15\n");
    put_file("cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n");
    put_file("cpu_atom/type", "10\n");
    put_file("cpu_atom/cpus", "4,5\n");
    put_file("software/type", "1\n");
    put_file("events/sched/sched_switch/id", "316\n");
    put_file("events/sched/sched_wakeup/id", "318\n");
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_tree(void **state)
{
    (void)state;
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static bool make_plan(struct us_plan *plan, struct us_live_options options,
                      const struct us_arch *kernel)
{
    *plan = (struct us_plan){0};
    struct us_host host = {kernel, {folder, folder}, .max_frequency = 5000, .max_stack = 127};
    return us_plan_make(plan, &options, &host, &error);
}

static struct us_event_spec parse(const char *list, size_t index)
{
    struct us_plan plan;
    assert_true(make_plan(&plan, (struct us_live_options){.events = list}, &us_x86_64));
    assert_int_equal(plan.events.count, index + 1);
    struct us_event_spec spec = plan.events.items[index];
    us_plan_free(&plan);
    return spec;
}

static void assert_said(const char *words)
{
    if (!strstr(error.message, words))
        fail_msg("'%s' lacks '%s'", error.message, words);
}

static void assert_refused(const char *list, const char *words)
{
    struct us_plan plan;
    assert_false(make_plan(&plan, (struct us_live_options){.events = list}, &us_x86_64));
    us_plan_free(&plan);
    assert_said(words);
}

TEST(names_become_types_and_configs)
{
    static const struct {
        const char *name;
        uint32_t type;
        uint64_t config;
    } cases[] = {
        {"branch-misses", PERF_TYPE_HARDWARE, 5},
        {"cs:k", PERF_TYPE_SOFTWARE, 3},
        {"L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000},
        {"dTLB-stores:u", PERF_TYPE_HW_CACHE, 0x103},
        {"r01a8", PERF_TYPE_RAW, 0x1a8},
        {"cpu_core/event=0x3c0,umask=2/u", 4, 0x3000002c0},
        {"cpu_core/mem-loads/", 4, 0x1cd},
        {"sched:sched_switch", PERF_TYPE_TRACEPOINT, 316},
    };
    for (size_t i = 0; i < US_COUNT_OF(cases); i++) {
        struct us_event_spec spec = parse(cases[i].name, 0);
        assert_string_equal(spec.name, cases[i].name);
        assert_int_equal(spec.attr.type, cases[i].type);
        assert_int_equal(spec.attr.config, cases[i].config);
    }
    assert_int_equal(parse("cpu_core/mem-loads,ldlat=30/", 0).attr.config1, 30);
    assert_string_equal(parse("cpu_core/event=1,umask=1/,sched:*", 2).name, "sched:sched_wakeup");
}

TEST(modifiers_and_rates)
{
    struct perf_event_attr attr = parse("cycles:upp", 0).attr;
    assert_true(attr.exclude_kernel && attr.exclude_callchain_kernel && !attr.exclude_user);
    assert_int_equal(attr.precise_ip, 2);
    assert_true(attr.freq && attr.sample_freq == 999);
    attr = parse("sched:sched_switch", 0).attr;
    assert_true(!attr.freq && attr.sample_period == 1 && attr.sample_type & PERF_SAMPLE_RAW);
    assert_int_equal(parse("cpu_core/freq=9000/", 0).attr.sample_freq, 5000);
}

TEST(any_event_takes_terms)
{
    struct us_event_spec spec = parse("cs,page-faults/period=1,name=touch/u", 1);
    assert_string_equal(spec.name, "touch");
    assert_true(!spec.attr.freq && spec.attr.sample_period == 1 && spec.attr.exclude_kernel);
    spec = parse("sched:sched_switch/period=7/", 0);
    assert_string_equal(spec.name, "sched:sched_switch/period=7/");
    assert_true(spec.attr.config == 316 && spec.attr.sample_period == 7);
    assert_int_equal(parse("r3c/freq=50/", 0).attr.sample_freq, 50);
}

TEST(breakpoints)
{
    static const struct {
        const char *name;
        uint64_t length, period;
        uint32_t access;
        bool user_only;
    } cases[] = {
        {"mem:0x1000", 4, 1, HW_BREAKPOINT_RW, false},
        {"mem:4096/8:w:u", 8, 1, HW_BREAKPOINT_W, true},
        {"mem:0x1000:x", sizeof(long), 1, HW_BREAKPOINT_X, false},
        {"mem:0x1000:u", 4, 1, HW_BREAKPOINT_RW, true},
        {"mem:0x1000/2:rw/period=5,name=hit/u", 2, 5, HW_BREAKPOINT_RW, true},
    };
    for (size_t i = 0; i < US_COUNT_OF(cases); i++) {
        struct perf_event_attr attr = parse(cases[i].name, 0).attr;
        assert_true(attr.type == PERF_TYPE_BREAKPOINT && attr.bp_addr == 0x1000 && !attr.freq);
        assert_int_equal(attr.bp_len, cases[i].length);
        assert_int_equal(attr.bp_type, cases[i].access);
        assert_int_equal(attr.sample_period, cases[i].period);
        assert_int_equal(attr.exclude_kernel, cases[i].user_only);
    }
    assert_string_equal(parse("mem:0x1000/8,cs", 1).name, "cs");
}

TEST(groups)
{
    struct us_plan plan;
    const char *list = "cs,{cycles:p,cpu_core/event=1,umask=2/,faults}:Su,branches";
    assert_true(make_plan(&plan, (struct us_live_options){.events = list}, &us_x86_64));
    const struct us_event_spec *specs = plan.events.items;
    assert_int_equal(plan.events.count, 5);
    for (uint32_t i = 0; i < 5; i++) {
        bool is_member = i >= 1 && i <= 3;
        assert_int_equal(specs[i].followers, i == 1 ? 2 : 0);
        assert_int_equal(specs[i].leader_distance, is_member ? i - 1 : 0);
        assert_int_equal(specs[i].attr.exclude_kernel, is_member);
        assert_int_equal(!!(specs[i].attr.sample_type & PERF_SAMPLE_READ), is_member);
        assert_int_equal(specs[i].attr.sample_freq, is_member && i != 1 ? 0 : 999);
    }
    assert_int_equal(specs[1].attr.precise_ip, 1);
    us_plan_free(&plan);
}

TEST(a_filter_goes_with_the_tracepoints_before_it)
{
    struct us_plan plan;
    struct us_event_filter filter = {strlen("cs,sched:*"), "pid == 1"};
    struct us_live_options options = {
        .events = "cs,sched:*,sched:sched_switch", .filters = &filter, .filter_count = 1};
    assert_true(make_plan(&plan, options, &us_x86_64));
    for (size_t i = 0; i < 4; i++)
        assert_ptr_equal(plan.events.items[i].filter, i == 1 || i == 2 ? filter.expression : NULL);
    us_plan_free(&plan);
    filter.end_in_list = strlen("cs");
    assert_false(make_plan(&plan, options, &us_x86_64));
    assert_said("must follow -e with a tracepoint");
    us_plan_free(&plan);
}

TEST(vendors_names)
{
    if (!us_dynload_open("libpfm.so.4") || us_arch_host() != &us_x86_64)
        skip();
    /* The codes are those of Intel's manual. */
    struct us_event_spec spec = parse("br_misp_retired.conditional:u", 0);
    assert_true((spec.attr.config & 0xffff) == 0x01c5 && spec.attr.exclude_kernel);
    spec = parse("skl::L2_RQSTS:MISS/period=1000/", 0);
    assert_true((spec.attr.config & 0xffff) == 0x3f24 && spec.attr.sample_period == 1000);
    assert_refused("l2_rqsts.nothing", "event l2_rqsts.nothing: ");
}

TEST(bad_names_are_explained)
{
    assert_refused("cycles,", "unknown event ''");
    assert_refused("cycles:pppp", "the modifiers are");
    assert_refused("{cycles,instructions", "closing }");
    assert_refused("cycles}", "closes no group");
    assert_refused("{cycles,{cs}}", "cannot hold another");
    assert_refused("{}", "unknown event ''");
    assert_refused("cycles/umask=1/", "its terms are period");
    assert_refused("cycles/period=0/", "out of range");
    assert_refused("mem:0x1000:wx", "a breakpoint is");
    assert_refused("mem:here", "a breakpoint is");
    assert_refused("cpu_core/event=1", "closing /");
    assert_refused("cpu_core/umask=0x100/", "umask does not fit");
    assert_refused("cpu_core/colour=1/", "colour is in neither");
    assert_refused("gpu/event=1/", "no PMU named gpu");
    assert_refused("sched:nothing", "no tracepoint sched:nothing");
    char many[3 * (US_MAX_EVENTS + 1)];
    for (size_t i = 0; i < sizeof many; i++)
        many[i] = "cs,"[i % 3];
    many[sizeof many - 1] = '\0';
    assert_refused(many, "more than 256 events");
}

TEST(cpu_lists)
{
    struct us_cpu_set set;
    assert_true(us_parse_cpus("0,62-65,8191", &set));
    assert_int_equal(set.bits[0], 1 | UINT64_C(3) << 62);
    assert_int_equal(set.bits[1], 3);
    assert_true(us_cpu_set_has(&set, 8191));
    static const char *const bad[] = {
        "", "1,", "3-1", "-1", "1 2", "8192", "0-99999999999999999999"};
    for (size_t i = 0; i < US_COUNT_OF(bad); i++)
        assert_false(us_parse_cpus(bad[i], &set));
}

TEST(each_kind_of_core_gets_its_own_pmu)
{
    struct us_core_pmus cores;
    us_find_core_pmus(folder, &cores);
    struct perf_event_attr attr = parse("instructions", 0).attr;
    assert_true(us_aim_at_core(&cores, 5, &attr));
    assert_int_equal(attr.config, UINT64_C(10) << 32 | 1);
    attr = parse("r3c", 0).attr;
    assert_true(us_aim_at_core(&cores, 4, &attr));
    assert_true(attr.type == 10 && attr.config == 0x3c);
    attr = parse("cpu-clock", 0).attr;
    assert_false(us_aim_at_core(&cores, 0, &attr));
    struct us_event_spec atom = parse("cpu_atom/config=1/", 0);
    assert_true(atom.cpus_limited && atom.cpus.bits[0] == 0x30);
}

/* Linux 5.4 on an SVE machine that hides its PMU, for a user at paranoid 2. */
static int strict_kernel(void *context, const struct perf_event_attr *attr)
{
    (void)context;
    if (attr->read_format & US_FORMAT_LOST)
        return EINVAL;
    if (!attr->exclude_kernel || !attr->exclude_callchain_kernel)
        return EACCES;
    if (attr->type == PERF_TYPE_HARDWARE)
        return ENOENT;
    return attr->sample_regs_user & US_BIT(46) ? EOPNOTSUPP : 0;
}

static int negotiate(const char *events, struct us_event_spec *spec)
{
    struct us_plan plan;
    assert_true(make_plan(&plan, (struct us_live_options){.events = events}, &us_aarch64));
    *spec = plan.events.items[0];
    assert_true(spec->attr.sample_regs_user & US_BIT(46));
    int cause = us_negotiate_event(&plan, spec, (struct us_attr_trial){strict_kernel, NULL});
    us_plan_free(&plan);
    return cause;
}

TEST(only_what_nobody_asked_for_is_given_up)
{
    struct us_event_spec spec;
    assert_int_equal(negotiate(NULL, &spec), 0);
    assert_string_equal(spec.name, "cpu-clock:u");
    assert_int_equal(spec.attr.sample_regs_user, 0x1ffffffff);
    assert_int_equal(negotiate("cycles", &spec), ENOENT);
    assert_int_equal(negotiate("cpu-clock:k", &spec), EACCES);
}

TEST(a_refusal_names_its_cure)
{
    static const struct perf_event_attr user = {.exclude_kernel = true};
    static const struct perf_event_attr kernel = {0};
    static const struct perf_event_attr tracepoint = {.type = PERF_TYPE_TRACEPOINT};
    static const struct {
        struct us_refusal refusal;
        struct us_rights rights;
        const char *words;
    } cases[] = {
        {{EACCES, .attr = &user}, {.paranoid = 3}, "kernel.perf_event_paranoid=2"},
        {{EACCES, .attr = &user}, {.paranoid = 4, .filtered = true}, "paranoid=2"},
        {{EACCES, .attr = &kernel}, {.paranoid = 2}, "paranoid=1"},
        {{EACCES, .attr = &user, .system_wide = true}, {.paranoid = 1}, "paranoid=0"},
        {{EPERM, .attr = &tracepoint}, {.paranoid = 0}, "paranoid=-1"},
        {{EPERM, .attr = &user}, {.paranoid = 2, .filtered = true}, "--cap-add PERFMON"},
        {{EACCES, .attr = &user, .attached = 7}, {.paranoid = 2}, "cannot attach to 7"},
        {{EACCES, .attr = &user}, {.paranoid = 2, .privileged = true}, "SELinux"},
        {{ENOSYS, .attr = &user}, {0}, "CONFIG_PERF_EVENTS"},
        {{ENOENT, .attr = &user}, {0}, "-e cpu-clock"},
        {{ENOENT, .attr = &user, .in_cgroup = true}, {0}, "no perf_event controller"},
        {{EMFILE, .attr = &user}, {0}, "ulimit -n"},
    };
    for (size_t i = 0; i < US_COUNT_OF(cases); i++) {
        struct us_refusal refusal = cases[i].refusal;
        refusal.event = "cycles";
        assert_false(us_explain_refusal(&refusal, &cases[i].rights, &error));
        assert_said(cases[i].words);
    }
}

TEST(rings_fit_what_may_be_locked)
{
    struct us_plan plan;
    assert_true(make_plan(&plan, (struct us_live_options){0}, &us_x86_64));
    uint64_t granted = 512 * KIB + (uint64_t)sysconf(_SC_PAGESIZE);
    struct us_ring_sizes sizes = us_first_ring_sizes(&plan, 0, 1, UINT64_MAX);
    assert_true(sizes.samples == 8 * MIB && sizes.tracking);
    sizes = us_first_ring_sizes(&plan, 0, 4, 4 * granted + 8 * MIB);
    assert_true(sizes.samples == 2 * MIB && sizes.tracking);
    sizes = us_first_ring_sizes(&plan, 0, 64, 64 * granted + 64 * KIB);
    assert_true(sizes.samples == 512 * KIB && !sizes.tracking);
    sizes = us_first_ring_sizes(&plan, 3 * MIB, 64, granted);
    assert_int_equal(sizes.samples, 4 * MIB);
    assert_false(us_shrink_ring_sizes(&sizes));
    us_plan_free(&plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_become_types_and_configs),
        cmocka_unit_test(modifiers_and_rates),
        cmocka_unit_test(any_event_takes_terms),
        cmocka_unit_test(breakpoints),
        cmocka_unit_test(groups),
        cmocka_unit_test(a_filter_goes_with_the_tracepoints_before_it),
        cmocka_unit_test(vendors_names),
        cmocka_unit_test(bad_names_are_explained),
        cmocka_unit_test(cpu_lists),
        cmocka_unit_test(each_kind_of_core_gets_its_own_pmu),
        cmocka_unit_test(only_what_nobody_asked_for_is_given_up),
        cmocka_unit_test(a_refusal_names_its_cure),
        cmocka_unit_test(rings_fit_what_may_be_locked),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
