#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool us_fail(struct us_error *error, enum us_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    error->system_error = 0;
    return false;
}

bool us_fail_errno(struct us_error *error, const char *format, ...)
{
    int cause = errno;
    char subject[sizeof error->message - 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    errno = cause;
    us_fail(error, cause == ENOMEM ? US_ERROR_MEMORY : US_ERROR_SYSTEM, "%s: %s", subject,
            strerror(cause));
    error->system_error = cause;
    return false;
}

bool us_fail_memory(struct us_error *error)
{
    return us_fail(error, US_ERROR_MEMORY, "out of memory");
}

void us_warn(const struct us_warnings *warnings, const char *format, ...)
{
    if (!warnings || !warnings->emit)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    warnings->emit(warnings->context, message);
}
