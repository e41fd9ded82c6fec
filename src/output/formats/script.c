#include "output/formats/script.h"

#include "output/escape.h"
#include "output/formats/payload.h"
#include "source/format.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    DEFAULT_FIELDS = US_FIELD_COMM | US_FIELD_TID | US_FIELD_CPU | US_FIELD_TIME | US_FIELD_PERIOD |
                     US_FIELD_EVENT | US_FIELD_TRACE | US_FIELD_IP | US_FIELD_SYM |
                     US_FIELD_SYMOFF | US_FIELD_DSO,
    COMM_WIDTH = 16,
    ADDRESS_WIDTH = 16,
};

/* The forms of a frame. Callers from the kernel's chain show their return address, and unwound
 * ones that address minus one. */
enum { SHOWS_RETURN_ADDRESS = 1, ON_SAMPLE_LINE = 2 };

struct script {
    struct us_script_options options;
    unsigned fields;
    bool header_due;
    uint64_t first_time;
    size_t event_width, events_measured;
    struct us_payloads payloads;
};

static void pad(struct us_sink *sink, size_t used, size_t width)
{
    for (; used < width; used++)
        us_put_char(sink, ' ');
}

static void put_padded(struct us_sink *sink, uint64_t value, size_t width, char filler)
{
    size_t digits = 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        digits++;
    for (; digits < width; digits++)
        us_put_char(sink, filler);
    us_put_decimal(sink, value);
}

static void put_source_line(struct us_sink *text, const struct us_line *line)
{
    const char *slash = line->file ? strrchr(line->file, '/') : NULL;
    us_put(text, "\n  ");
    us_put_text(text, slash ? slash + 1 : line->file ? line->file : "??");
    us_put_char(text, ':');
    us_put_decimal(text, line->line);
}

static void render_line(struct us_sink *text, unsigned fields, const struct us_frame *frame,
                        const struct us_line *line, uint64_t offset, bool inlined)
{
    if (fields & US_FIELD_SYM) {
        us_put_char(text, ' ');
        us_put_text(text, line->function ? line->function : "[unknown]");
        if (line->function && (fields & US_FIELD_SYMOFF)) {
            us_put(text, "+0x");
            us_put_hex(text, offset, 0);
        }
    }
    if ((fields & US_FIELD_DSO) && !inlined) {
        us_put(text, " (");
        us_put_text(text, frame->region ? us_frame_mapping(frame)->name : "[unknown]");
        us_put_char(text, ')');
    }
    if (fields & US_FIELD_SRCLINE)
        put_source_line(text, line);
    if (inlined)
        us_put(text, " (inlined)");
}

static void render_frame(const struct us_stream *stream, struct us_sink *text,
                         const struct us_frame *frame, const struct us_location *location,
                         unsigned variant)
{
    const struct script *script = stream->options;
    const struct us_line *physical = us_location_physical(location);
    uint64_t shift = variant & SHOWS_RETURN_ADDRESS;
    if (variant & ON_SAMPLE_LINE) {
        struct us_line line = location->lines[0];
        line.function = physical->function;
        render_line(text, script->fields, frame, &line, location->symbol_offset, false);
        return;
    }
    const struct us_mapping *mapping = us_frame_mapping(frame);
    uint64_t address = us_frame_site(frame) + shift;
    if (mapping)
        address += mapping->file_offset - mapping->region.start;
    for (const struct us_line *line = location->lines; line <= physical; line++) {
        us_put_char(text, '\t');
        us_put_hex(text, address, ADDRESS_WIDTH);
        render_line(text, script->fields, frame, line, location->symbol_offset + shift,
                    line < physical);
        us_put_char(text, '\n');
    }
}

static void put_header_line(struct us_sink *sink, const char *key, const char *value)
{
    if (!value)
        return;
    us_put_format(sink, "# %s", key);
    us_put_text(sink, value);
    us_put_char(sink, '\n');
}

void us_put_script_header(struct us_sink *sink, const struct us_recording *recording)
{
    us_put(sink, "# ========\n");
    put_header_line(sink, "hostname : ", recording->hostname);
    put_header_line(sink, "os release : ", recording->kernel);
    put_header_line(sink, "perf version : ", recording->recorder_version);
    put_header_line(sink, "arch : ", recording->arch);
    if (recording->cpu_count)
        us_put_format(sink, "# nrcpus online : %" PRIu32 "\n", recording->cpu_count);
    put_header_line(sink, "cpudesc : ", recording->cpu);
    put_header_line(sink, "cmdline : ", recording->command_line);
    for (size_t i = 0; i < recording->events.count; i++)
        put_header_line(sink, "event : name = ", recording->events.items[i]->name);
    us_put(sink, "# ========\n#\n");
}

static bool records_stacks(const struct us_attr *attr)
{
    return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

/* A field that the event did not record is left out. */
static unsigned fields_of(const struct script *script, const struct us_attr *attr)
{
    static const struct {
        unsigned field;
        uint64_t needs;
    } needs[] = {
        {US_FIELD_CPU, PERF_SAMPLE_CPU},
        {US_FIELD_TIME, PERF_SAMPLE_TIME},
        {US_FIELD_ADDR, PERF_SAMPLE_ADDR},
        {US_FIELD_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR},
    };
    unsigned fields = script->fields;
    for (size_t i = 0; i < US_COUNT_OF(needs); i++)
        if (!(attr->sample_type & needs[i].needs))
            fields &= ~needs[i].field;
    if (attr->type == PERF_TYPE_TRACEPOINT && !(script->options.added & US_FIELD_PERIOD))
        fields &= ~(unsigned)US_FIELD_PERIOD;
    /* A tracepoint's own address tells nothing; its callers do. */
    if (attr->type == PERF_TYPE_TRACEPOINT && !(script->options.added & US_FIELD_IP) &&
        !records_stacks(attr))
        fields &= ~(unsigned)US_FIELD_IP;
    return fields;
}

static void put_task(struct us_sink *sink, unsigned fields, const struct us_sample *sample,
                     bool with_stack)
{
    int32_t pid = (int32_t)sample->fields.pid;
    int32_t tid = (int32_t)sample->fields.tid;
    if (fields & US_FIELD_COMM) {
        char numbered[16];
        if (!sample->comm)
            snprintf(numbered, sizeof numbered, ":%" PRId32, tid);
        const char *comm = sample->comm ? sample->comm : numbered;
        pad(sink, strlen(comm), with_stack ? 0 : COMM_WIDTH);
        us_put_text(sink, comm);
        us_put_char(sink, ' ');
    }
    int32_t id = fields & US_FIELD_TID ? tid : pid;
    if ((fields & US_FIELD_PID) && (fields & US_FIELD_TID)) {
        us_put_format(sink, "%5" PRId32 "/%-5" PRId32 " ", pid, tid);
    } else if ((fields & (US_FIELD_PID | US_FIELD_TID)) && id < 0) {
        us_put_format(sink, "%5" PRId32 " ", id);
    } else if (fields & (US_FIELD_PID | US_FIELD_TID)) {
        put_padded(sink, (uint32_t)id, 5, ' ');
        us_put_char(sink, ' ');
    }
    if (fields & US_FIELD_CPU) {
        us_put_char(sink, '[');
        put_padded(sink, sample->fields.cpu, 3, '0');
        us_put(sink, "] ");
    }
}

static uint64_t time_of(struct script *script, const struct us_sample *sample)
{
    uint64_t time = sample->fields.time;
    if (script->options.relative_times && !script->first_time)
        script->first_time = time;
    return time > script->first_time ? time - script->first_time : 0;
}

static void put_time(struct us_sink *sink, uint64_t time, bool nanoseconds)
{
    uint64_t fraction = time % 1000000000;
    put_padded(sink, time / 1000000000, 5, ' ');
    us_put_char(sink, '.');
    put_padded(sink, nanoseconds ? fraction : fraction / 1000, nanoseconds ? 9 : 6, '0');
    us_put(sink, ": ");
}

static void put_event(struct us_stream *stream, struct script *script, const char *name)
{
    const struct us_recording *recording = us_pipeline_recording(stream->pipeline);
    /* Once, as in perf: the reader runs ahead, so a later count could depend on the jobs. */
    if (!script->events_measured)
        for (; script->events_measured < recording->events.count; script->events_measured++) {
            size_t width = strlen(recording->events.items[script->events_measured]->name);
            script->event_width = width > script->event_width ? width : script->event_width;
        }
    pad(stream->sink, strlen(name), script->event_width);
    us_put_text(stream->sink, name);
    us_put(stream->sink, ": ");
}

/* It has no address of its own, and takes that of the frame that runs it. */
static void put_interpreted(struct us_stream *stream, unsigned fields, const struct us_frame *host,
                            enum us_language language, struct us_stored_frame frame)
{
    struct us_sink *sink = stream->sink;
    const struct us_runtime_function *function =
        us_functions_find(us_pipeline_functions(stream->pipeline), frame.function, language);
    us_put_char(sink, '\t');
    us_put_hex(sink, us_frame_site(host), ADDRESS_WIDTH);
    if (fields & US_FIELD_SYM) {
        us_put_char(sink, ' ');
        us_put_text(sink, function->name);
    }
    if (fields & US_FIELD_DSO)
        us_put_format(sink, " (%s)", us_language_binary(language));
    if (fields & US_FIELD_SRCLINE)
        put_source_line(sink, &(struct us_line){.file = *function->file ? function->file : NULL,
                                                .line = frame.line});
    us_put_char(sink, '\n');
}

static void put_stack(struct us_stream *stream, const struct script *script,
                      const struct us_sample *sample)
{
    uint32_t limit = script->options.max_stack;
    us_put_char(stream->sink, '\n');
    struct us_stored_frames interpreted = {0};
    us_sample_interpreted(sample, &interpreted);
    for (uint32_t i = 0, next = 0; i < sample->frame_count && (!limit || i < limit); i++) {
        const struct us_frame *frame = &sample->frames[i];
        while (next < interpreted.count &&
               us_stored_frame(&interpreted, next).host == i - sample->kernel_count)
            put_interpreted(stream, script->fields, frame, interpreted.language,
                            us_stored_frame(&interpreted, next++));
        bool as_recorded = frame->via == US_VIA_CHAIN && !sample->fields.trailer.present &&
                           us_frame_site(frame) != frame->ip;
        us_stream_put_frame(stream, frame, sample->fields.time,
                            as_recorded ? SHOWS_RETURN_ADDRESS : 0);
    }
}

static void put_register(struct us_sink *sink, size_t index, const char *name, uint64_t value)
{
    (void)index;
    pad(sink, strlen(name), 5);
    us_put(sink, name);
    us_put(sink, ":0x");
    us_put_hex(sink, value, 0);
    us_put_char(sink, ' ');
}

static void put_upper_case_register(struct us_sink *sink, size_t index, const char *name,
                                    uint64_t value)
{
    char upper[32] = "";
    for (size_t i = 0; name[i] && i + 1 < sizeof upper; i++)
        upper[i] = (char)toupper((unsigned char)name[i]);
    put_register(sink, index, upper, value);
}

static void put_regs(struct us_stream *stream, const struct us_recorded_regs *regs, uint64_t mask)
{
    if (!regs->values.count)
        return;
    const struct us_arch *kernel = us_pipeline_kernel_arch(stream->pipeline);
    us_put_format(stream->sink, " ABI:%" PRIu64 " ", regs->abi);
    us_stream_put_regs(stream, regs, mask,
                       kernel && kernel->layout->upper_case ? put_upper_case_register
                                                            : put_register);
}

static void put_branches(struct us_sink *sink, struct us_words branches)
{
    for (size_t i = 0; i + 2 < branches.count; i += 3) {
        /* Big-endian compilers fill bit fields from the top. */
        uint64_t flags = us_word(branches, i + 2);
        bool bit[4];
        for (unsigned n = 0; n < 4; n++)
            bit[n] = flags >> (branches.big_endian ? 63 - n : n) & 1;
        unsigned cycles = (unsigned)(flags >> (branches.big_endian ? 44 : 4)) & 0xffff;
        us_put_format(sink, " 0x%" PRIx64 "/0x%" PRIx64 "/%c/%c/%c/%u ", us_word(branches, i),
                      us_word(branches, i + 1),
                      bit[1]   ? 'P'
                      : bit[0] ? 'M'
                               : '-',
                      bit[2] ? 'X' : '-', bit[3] ? 'A' : '-', cycles);
    }
}

static bool is_wanted(struct us_stream *stream, const struct us_places *places,
                      const struct us_sample *sample)
{
    if (!places->binaries && !places->functions)
        return true;
    const struct us_frame *frame = sample->frame_count ? sample->frames : NULL;
    const struct us_location *location =
        frame ? us_stream_locate(stream, frame, sample->fields.time) : NULL;
    return location &&
           us_places_have_binary(places, location->binary ? location->binary->name : NULL) &&
           us_places_have_function(places, us_location_physical(location)->function);
}

static void put_sample(struct us_stream *stream, const struct us_sample *sample)
{
    struct script *script = stream->options;
    struct us_sink *sink = stream->sink;
    const struct us_attr *attr = &sample->event->attr;
    unsigned fields = fields_of(script, attr);
    bool with_stack =
        (fields & US_FIELD_IP) && !script->options.hide_stacks && records_stacks(attr);
    if (script->header_due)
        us_put_script_header(sink, us_pipeline_recording(stream->pipeline));
    script->header_due = false;
    if (!is_wanted(stream, &script->options.places, sample))
        return;

    put_task(sink, fields, sample, with_stack);
    if (fields & US_FIELD_MISC)
        us_put(sink, sample->kernel_count ? "K     " : "U     ");
    if (fields & US_FIELD_TIME)
        put_time(sink, time_of(script, sample), script->options.nanoseconds);
    if (fields & US_FIELD_PERIOD) {
        put_padded(sink, sample->fields.period, 10, ' ');
        us_put_char(sink, ' ');
    }
    if (fields & US_FIELD_EVENT)
        put_event(stream, script, sample->event->name);
    if ((fields & US_FIELD_TRACE) && sample->event->format.size && sample->fields.raw.size)
        us_put_payload(&script->payloads, stream, sample);
    if (fields & US_FIELD_ADDR)
        us_put_hex(sink, sample->fields.address, ADDRESS_WIDTH);
    if (fields & US_FIELD_WEIGHT)
        put_padded(sink, sample->fields.weight, ADDRESS_WIDTH, ' ');
    if (with_stack) {
        put_stack(stream, script, sample);
    } else if ((fields & US_FIELD_IP) && sample->frame_count) {
        us_put_char(sink, ' ');
        us_put_hex(sink, sample->frames[0].ip, ADDRESS_WIDTH);
        us_stream_put_frame(stream, &sample->frames[0], sample->fields.time, ON_SAMPLE_LINE);
    }
    if (fields & US_FIELD_IREGS)
        put_regs(stream, &sample->fields.intr_regs, attr->intr_regs_mask);
    if (fields & US_FIELD_UREGS)
        put_regs(stream, &sample->fields.user_regs, attr->user_regs_mask);
    if (fields & US_FIELD_BRSTACK)
        put_branches(sink, sample->fields.branches);
    if (fields & US_FIELD_PHYS_ADDR)
        us_put_hex(sink, sample->fields.physical_address, ADDRESS_WIDTH);
    us_put_char(sink, '\n');
}

bool us_write_script(struct us_pipeline *pipeline, const struct us_script_options *options,
                     struct us_sink *sink, struct us_error *error)
{
    struct script script = {.options = *options,
                            .fields = (DEFAULT_FIELDS & ~options->removed) | options->added,
                            .header_due = options->header,
                            .payloads = {.watch = options->watch}};
    struct us_stream stream = {.pipeline = pipeline,
                               .sink = sink,
                               .options = &script,
                               .put_sample = put_sample,
                               .render = render_frame};
    bool written =
        us_stream_run(&stream, us_names_wanted(pipeline, script.fields & US_FIELD_SRCLINE), error);
    if (written && script.header_due)
        us_put_script_header(sink, us_pipeline_recording(pipeline));
    us_payloads_free(&script.payloads);
    return written;
}
