#include "output/formats/trace_printer.h"

#ifdef UNSPOOL_TRACEEVENT

#include "source/fields.h"
#include "sys/dynload.h"

#include <sys/mman.h>
#include <traceevent/event-parse.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(tep_alloc) X(tep_free) X(tep_set_loglevel) X(tep_set_long_size) X(tep_set_file_bigendian) \
    X(tep_set_local_bigendian) X(tep_set_function_resolver) X(tep_parse_printk_formats) \
    X(tep_parse_format) X(tep_print_event) X(trace_seq_init) X(trace_seq_reset) \
    X(trace_seq_terminate) X(trace_seq_destroy)
/* clang-format on */

/* The library reads wherever a format and the data's own lengths point. So it gets a copy, followed
 * by zeros as far as 16-bit offsets and lengths reach, and then by pages that fault. */
enum { READABLE = 256 << 10, MAPPED = 2 * READABLE };
enum { UNDERSTOOD, NOT_UNDERSTOOD };

struct us_trace_printer {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a member's name */
#define MEMBER(name) __typeof__(name) *name;
    FUNCTIONS(MEMBER)
    const struct us_recording *recording;
    struct us_trace_hooks hooks;
    struct tep_handle *tep;
    struct trace_seq text;
    uint8_t *data;
    struct us_map formats; /* by the tracepoint's id */
};

static bool load(struct us_trace_printer *printer)
{
    void *library = us_dynload_open("libtraceevent.so.1");
    bool loaded = library;
#define LOOK_UP(name) loaded = loaded && us_dynload_function(library, #name, &printer->name);
    FUNCTIONS(LOOK_UP)
    return loaded;
}

static char *resolve(void *context, unsigned long long *address, char **module)
{
    const struct us_trace_printer *printer = context;
    uint64_t start = *address;
    const char *name = printer->hooks.name_function(printer->hooks.context, &start);
    *address = start;
    *module = NULL;
    return (char *)name;
}

static bool describe_kernel(struct us_trace_printer *printer)
{
    const struct us_recording *recording = printer->recording;
    printer->tep_set_loglevel(TEP_LOG_NONE);
    printer->tep_set_long_size(printer->tep, recording->tracing.long_size == 4 ? 4 : 8);
    printer->tep_set_file_bigendian(printer->tep,
                                    recording->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    printer->tep_set_local_bigendian(printer->tep,
                                     US_HOST_BIG_ENDIAN ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    struct us_bytes listed = recording->tracing.strings;
    char *strings = strndup(listed.size ? (const char *)listed.data : "", listed.size);
    if (!strings)
        return false;
    printer->hooks.watch(recording, recording->events.items[0]);
    printer->tep_parse_printk_formats(printer->tep, strings);
    printer->hooks.watch(recording, NULL);
    free(strings);
    return printer->tep_set_function_resolver(printer->tep, resolve, printer) == 0;
}

struct us_trace_printer *us_trace_printer_create(const struct us_recording *recording,
                                                 struct us_trace_hooks hooks)
{
    struct us_trace_printer *printer = malloc(sizeof *printer);
    if (!printer)
        return NULL;
    *printer = (struct us_trace_printer){.recording = recording, .hooks = hooks};
    if (!load(printer) || !(printer->tep = printer->tep_alloc())) {
        free(printer);
        return NULL;
    }
    printer->trace_seq_init(&printer->text);
    printer->data = mmap(NULL, MAPPED, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (printer->data != MAP_FAILED && !mprotect(printer->data, READABLE, PROT_READ | PROT_WRITE) &&
        describe_kernel(printer))
        return printer;
    us_trace_printer_destroy(printer);
    return NULL;
}

void us_trace_printer_destroy(struct us_trace_printer *printer)
{
    if (!printer)
        return;
    if (printer->data != MAP_FAILED)
        munmap(printer->data, MAPPED);
    printer->trace_seq_destroy(&printer->text);
    printer->tep_free(printer->tep);
    us_map_free(&printer->formats);
    free(printer);
}

static bool is_understood(struct us_trace_printer *printer, const struct us_event *event)
{
    uint32_t *state = us_map_at(&printer->formats, event->attr.config, 0);
    if (state && *state == US_NONE) {
        struct tep_event *parsed = NULL;
        bool failed = printer->tep_parse_format(
            printer->tep, &parsed, (const char *)event->format.data, event->format.size, "");
        *state =
            failed || ((unsigned)parsed->flags & TEP_EVENT_FL_FAILED) ? NOT_UNDERSTOOD : UNDERSTOOD;
    }
    return state && *state == UNDERSTOOD;
}

/* The data starts with the id of its tracepoint, by which the library finds the format. */
static bool fits(const struct us_event *event, const struct us_sample_fields *sample)
{
    struct us_cursor cursor = us_cursor_over(sample->raw, event->big_endian);
    bool whole = us_read_u16(&cursor) == event->attr.config && !cursor.failed;
    struct us_field_value value;
    for (size_t i = 0; whole && i < event->field_count; i++)
        whole = us_field_read(event, &event->fields[i], sample, &value);
    return whole && sample->raw.size < READABLE;
}

const char *us_trace_print(struct us_trace_printer *printer, const struct us_event *event,
                           const struct us_sample_fields *sample)
{
    if (!fits(event, sample))
        return NULL;
    printer->hooks.watch(printer->recording, event);
    bool understood = is_understood(printer, event);
    if (understood) {
        struct tep_record record = {.size = (int)sample->raw.size,
                                    .data =
                                        memcpy(printer->data, sample->raw.data, sample->raw.size),
                                    .cpu = (int)sample->cpu};
        printer->trace_seq_reset(&printer->text);
        printer->tep_print_event(printer->tep, &printer->text, &record, "%s", TEP_PRINT_INFO);
        printer->trace_seq_terminate(&printer->text);
        memset(printer->data, 0, sample->raw.size);
    }
    printer->hooks.watch(printer->recording, NULL);
    return understood && printer->text.state == TRACE_SEQ__GOOD ? printer->text.buffer : NULL;
}

#else

struct us_trace_printer *us_trace_printer_create(const struct us_recording *recording,
                                                 struct us_trace_hooks hooks)
{
    (void)recording, (void)hooks;
    return NULL;
}

void us_trace_printer_destroy(struct us_trace_printer *printer)
{
    (void)printer;
}

const char *us_trace_print(struct us_trace_printer *printer, const struct us_event *event,
                           const struct us_sample_fields *sample)
{
    (void)printer, (void)event, (void)sample;
    return NULL;
}

#endif
