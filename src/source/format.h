/* The numbers of perf.data that <linux/perf_event.h> lacks: perf's own, and those of kernels newer
 * than the oldest headers that we build with. */
#ifndef US_SOURCE_FORMAT_H
#define US_SOURCE_FORMAT_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#define US_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" from a little-endian writer */
#define US_BIT(number) (UINT64_C(1) << (number))

enum {
    US_RECORD_HEADER_SIZE = 8,
    US_RECORD_MAX = 65535, /* the size field has 16 bits */
    US_PIPE_HEADER_SIZE = 16,
    US_FILE_HEADER_SIZE = 104,
    US_SECTION_SIZE = 16,
    US_ATTR_MIN_SIZE = 64,
    US_ATTR_KNOWN_SIZE = 112, /* up to the last field of struct us_attr */
    US_EVENT_UPDATE_NAME = 2,
};

enum us_record_type {
    US_RECORD_DEFERRED_CHAIN = 22,
    US_RECORD_KERNEL_END, /* one past the last type of the kernel's that we know */

    /* From here on the recorder is the author, and no sample id follows the record. */
    US_RECORD_ATTR = 64,
    US_RECORD_EVENT_TYPE,
    US_RECORD_TRACING_DATA,
    US_RECORD_BUILD_ID,
    US_RECORD_FINISHED_ROUND,
    US_RECORD_ID_INDEX,
    US_RECORD_AUXTRACE_INFO,
    US_RECORD_AUXTRACE,
    US_RECORD_AUXTRACE_ERROR,
    US_RECORD_THREAD_MAP,
    US_RECORD_CPU_MAP,
    US_RECORD_STAT_CONFIG,
    US_RECORD_STAT,
    US_RECORD_STAT_ROUND,
    US_RECORD_EVENT_UPDATE,
    US_RECORD_TIME_CONV,
    US_RECORD_FEATURE,
    US_RECORD_COMPRESSED,
    US_RECORD_FINISHED_INIT,
    US_RECORD_COMPRESSED2,
    US_RECORD_BPF_METADATA,
    US_RECORD_SCHEDSTAT_CPU,
    US_RECORD_SCHEDSTAT_DOMAIN,
    US_RECORD_PERF_END,

    US_RECORD_SIMPLEPERF = 32768, /* Android's recorder numbers its own from here */
};

enum us_feature_id {
    US_FEATURE_TRACING_DATA = 1,
    US_FEATURE_BUILD_ID,
    US_FEATURE_HOSTNAME,
    US_FEATURE_OS_RELEASE,
    US_FEATURE_VERSION,
    US_FEATURE_ARCH,
    US_FEATURE_CPU_COUNT,
    US_FEATURE_CPU_NAME,
    US_FEATURE_CPU_ID,
    US_FEATURE_TOTAL_MEMORY,
    US_FEATURE_COMMAND_LINE,
    US_FEATURE_EVENT_DESC,
    US_FEATURE_CPU_TOPOLOGY,
    US_FEATURE_NUMA_TOPOLOGY,
    US_FEATURE_BRANCH_STACK,
    US_FEATURE_PMU_MAPPINGS,
    US_FEATURE_GROUP_DESC,
    US_FEATURE_AUXTRACE,
    US_FEATURE_STAT,
    US_FEATURE_CACHE,
    US_FEATURE_SAMPLE_TIME,
    US_FEATURE_MEMORY_TOPOLOGY,
    US_FEATURE_CLOCK_ID,
    US_FEATURE_DIRECTORY,
    US_FEATURE_BPF_PROGRAMS,
    US_FEATURE_BPF_TYPES,
    US_FEATURE_COMPRESSED,
    US_FEATURE_CPU_PMU_CAPS,
    US_FEATURE_CLOCK_DATA,
    US_FEATURE_HYBRID_TOPOLOGY,
    US_FEATURE_PMU_CAPS,
    US_FEATURE_CPU_DOMAINS,
    US_FEATURE_ELF_MACHINE,
    US_FEATURE_CACHE_LINE,
    US_FEATURE_MEMORY_RANGES,
    US_FEATURE_PERF_END,

    US_FEATURE_SIMPLEPERF = 128,
    US_FEATURE_SIMPLEPERF_META = 129,
    US_FEATURE_HIPERF = 192,
    US_FEATURE_BITS = 256,
};

/* What perf needs in the header of a file that unspool has not finished. */
#define US_CHECKPOINT_FEATURES (US_BIT(US_FEATURE_HOSTNAME) | US_BIT(US_FEATURE_CPU_COUNT))

/* Bits of us_attr.flags. */
#define US_ATTR_DISABLED US_BIT(0)
#define US_ATTR_INHERIT US_BIT(1)
#define US_ATTR_EXCLUDE_USER US_BIT(4)
#define US_ATTR_EXCLUDE_KERNEL US_BIT(5)
#define US_ATTR_EXCLUDE_HV US_BIT(6)
#define US_ATTR_MMAP US_BIT(8)
#define US_ATTR_COMM US_BIT(9)
#define US_ATTR_FREQUENCY US_BIT(10)
#define US_ATTR_ENABLE_ON_EXEC US_BIT(12)
#define US_ATTR_TASK US_BIT(13)
#define US_ATTR_PRECISE_SHIFT 15 /* two bits */
#define US_ATTR_SAMPLE_ID_ALL US_BIT(18)
#define US_ATTR_EXCLUDE_HOST US_BIT(19)
#define US_ATTR_EXCLUDE_GUEST US_BIT(20)
#define US_ATTR_EXCLUDE_CALLCHAIN_KERNEL US_BIT(21)
#define US_ATTR_EXCLUDE_CALLCHAIN_USER US_BIT(22)
#define US_ATTR_MMAP2 US_BIT(23)
#define US_ATTR_COMM_EXEC US_BIT(24)
#define US_ATTR_USE_CLOCK_ID US_BIT(25)
#define US_ATTR_CONTEXT_SWITCH US_BIT(26)
#define US_ATTR_WRITE_BACKWARD US_BIT(27)
#define US_ATTR_BUILD_ID US_BIT(34)
#define US_ATTR_DEFER_CALLCHAIN US_BIT(38)
#define US_ATTR_DEFER_OUTPUT US_BIT(39)

#define US_FORMAT_LOST US_BIT(4)      /* read_format */
#define US_BRANCH_COUNTERS US_BIT(19) /* branch_sample_type */
#define US_MISC_BUILD_ID_SIZE 0x8000U /* a build-id entry gives its length */
#define US_CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define US_REGS_ABI_SIMD US_BIT(2) /* vector registers follow the others */
/* From here on perf makes times up, to put its sums of waits last. */
#define US_MADE_UP_TIME (UINT64_MAX << 32)
/* Ends the recorder's version in a file that was made from one cut short. */
#define US_CUT_SHORT_MARK " (cut short)"

/* True for PERF_CONTEXT_USER and the other chain entries that are not addresses. */
static inline bool us_is_chain_marker(uint64_t entry)
{
    return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

#endif
