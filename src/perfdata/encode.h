/* Makes the records that a recorder has to write itself, laid out as the kernel would. */
#ifndef US_PERFDATA_ENCODE_H
#define US_PERFDATA_ENCODE_H

#include "base/encoder.h"
#include "runtime/stored.h"
#include "source/records.h"

/* Returns where the record starts, for us_encode_end(), which pads it and fills in its size. */
size_t us_encode_begin(struct us_encoder *encoder, uint32_t type, uint16_t misc);
void us_encode_end(struct us_encoder *encoder, size_t start);

/* What follows a record other than a sample when its event has sample_id_all. The id is the
 * event's first. */
struct us_stamp {
    const struct us_event *event;
    uint64_t time;
    uint32_t cpu;
};

/* Each of these appends one whole record. */

/* MMAP2, with the build id if there is one. `cpu_mode` is PERF_RECORD_MISC_USER or _KERNEL. */
void us_encode_mmap(struct us_encoder *encoder, const struct us_stamp *stamp, uint16_t cpu_mode,
                    const struct us_mmap_fields *mmap);
void us_encode_comm(struct us_encoder *encoder, const struct us_stamp *stamp,
                    const struct us_comm_fields *comm);
/* `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
void us_encode_task(struct us_encoder *encoder, const struct us_stamp *stamp, uint32_t type,
                    const struct us_task_fields *task);
void us_encode_ksymbol(struct us_encoder *encoder, const struct us_stamp *stamp,
                       const struct us_ksymbol_fields *symbol);
void us_encode_lost(struct us_encoder *encoder, const struct us_stamp *stamp, uint64_t count);
void us_encode_switch(struct us_encoder *encoder, const struct us_stamp *stamp, uint16_t misc,
                      uint32_t tid);
/* Names a function of a language runtime, for the samples after it. */
void us_encode_function(struct us_encoder *encoder, const struct us_stamp *stamp,
                        const struct us_runtime_function *function);
/* The fields that the event's sample_type asks for; those that `sample` cannot hold are zero. The
 * dump takes only the room of its valid part. */
void us_encode_sample(struct us_encoder *encoder, const struct us_event *event, uint16_t misc,
                      const struct us_sample_fields *sample);

/* A change to a recorded sample. Every other field keeps its bytes. */
struct us_sample_edit {
    const uint64_t *chain; /* the whole new chain as it is to be stored, markers included */
    size_t chain_count;
    bool keep_user_regs; /* otherwise their ABI becomes none */
    bool keep_stack;     /* otherwise the dump becomes empty; a kept one sheds its stale part */
    struct us_trailer trailer; /* written if present; an old one is dropped */
};

/* `sample_type` is the record's own, but that it may add CALLCHAIN and drop REGS_USER and
 * STACK_USER. A kept dump is shortened if the record would not fit otherwise. False, with nothing
 * appended, if the sample is malformed or the chain is too long for any record. */
bool us_encode_edited_sample(struct us_encoder *encoder, const struct us_record *record,
                             uint64_t sample_type, const struct us_sample_edit *edit);

#endif
