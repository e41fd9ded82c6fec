#include "session/recall.h"

#include "source/format.h"

bool us_recall_write(struct us_recall *recall, struct us_step_writer *out,
                     const struct us_step *step, struct us_error *error)
{
    recall->records.big_endian = US_HOST_BIG_ENDIAN;
    recall->records.bytes.count = 0;
    if (!us_roster_follow(&recall->roster, step->record, &recall->records))
        return us_fail_memory(error);
    if (!out->writer)
        return true;
    const struct us_recording *recording = us_pipeline_recording(out->pipeline);
    for (struct us_bytes rest = us_encoded(&recall->records); rest.size;) {
        size_t size =
            us_load16(rest.data + offsetof(struct perf_event_header, size), US_HOST_BIG_ENDIAN);
        struct us_record record = {0};
        if (us_record_decode(recording, (struct us_bytes){rest.data, size}, &record) &&
            !us_step_writer_write(out, &(struct us_step){.record = &record}, error))
            return false;
        rest = (struct us_bytes){rest.data + size, rest.size - size};
    }
    return us_step_writer_write(out, step, error);
}

void us_recall_free(struct us_recall *recall)
{
    us_roster_free(&recall->roster);
    us_encoder_free(&recall->records);
}
