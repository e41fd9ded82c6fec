/* Places the frames that BPF captured among the native ones. Each call of the evaluator is the host
 * of one stretch of Python frames, and from 3.10 leaves something in its C frame that Python points
 * to. */
#ifndef US_RUNTIME_CPYTHON_HOSTS_H
#define US_RUNTIME_CPYTHON_HOSTS_H

#include "runtime/cpython/capture.h"
#include "runtime/runtime.h"

/* A capture whose sizes have been checked. */
struct us_python_captured {
    struct us_python_capture header;
    struct us_bytes frames, copies;
};

static inline struct us_python_frame us_python_frame_at(const struct us_python_captured *capture,
                                                        size_t index)
{
    struct us_python_frame frame;
    memcpy(&frame, capture->frames.data + index * sizeof frame, sizeof frame);
    return frame;
}

enum { US_PYTHON_NO_HOST = UINT16_MAX };

/* Gives each frame of a whole capture, which has at least one, the index of its native frame. It
 * may change where the native stack ends. If the two disagree, it names a gap and returns false. */
bool us_python_find_hosts(struct us_reading *reading, const struct us_python_captured *capture,
                          uint16_t host_of[US_PYTHON_MOST_FRAMES]);

#endif
