/* Errors unwind to the API boundary.
 *
 * All memory and handles belong to arenas, so unwinding leaks nothing. The innermost trap is the
 * library's only thread-local variable, and there are no global ones. `fail` is for bad input and
 * a failing machine; `assert` is for our own bugs. */
#ifndef HONE_BASE_FAIL_H
#define HONE_BASE_FAIL_H

#include "hone.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Runs `body` in the C locale. Returns false, with the message in `error`, if it fails. */
bool fail_protect(void (*body)(void *data), void *data, hone_error *error);

_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1);

/* Names what is being worked on, such as a source op. Until it is changed, or the enclosing
 * fail_protect returns, messages begin with it. NULL clears it. Returns the previous one. */
const char *fail_set_subject(const char *subject);

/* For the runtime, which returns status codes: writes the message and returns false. */
bool error_set(hone_error *error, const char *format, ...) PRINTF_LIKE(2);

#endif
