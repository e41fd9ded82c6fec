/* What the names in a stack say of a wait, or of the thread that ended it. */
#ifndef US_PROFILE_WAIT_SHAPE_H
#define US_PROFILE_WAIT_SHAPE_H

#include "profile/location.h"
#include "source/waiting.h"

#define US_INTERRUPT_LABEL "[interrupt]"

/* The inner end of a stack, innermost first: room for all of the kernel's frames, and the C
 * library's. */
enum { US_INNER_FRAMES = 160 };

struct us_inner_frames {
    struct us_inner_frame {
        const char *function, *binary; /* empty when unknown */
        bool kernel;
    } items[US_INNER_FRAMES];
    size_t count;
};

/* `location` is named. False once no more frames are of use. */
bool us_inner_frames_add(struct us_inner_frames *frames, const struct us_location *location,
                         bool kernel);

struct us_wait_shape {
    enum us_wait kind;
    size_t folded; /* so many innermost frames say no more than that the thread left its CPU */
    size_t call;   /* the frame of the call that waited; not one of those */
};

/* `recorded` is what the recording says of the sample. */
struct us_wait_shape us_shape_of_wait(enum us_wait recorded, const struct us_inner_frames *frames);

struct us_waker_shape {
    size_t folded; /* as above: the making of a wake-up, and the tracing of it */
    /* If not zero, an interrupt ended the wait, and so many frames are its own. The rest are of a
     * thread that happened to be running. */
    size_t interrupt;
};

struct us_waker_shape us_shape_of_waker(const struct us_inner_frames *frames);

#endif
