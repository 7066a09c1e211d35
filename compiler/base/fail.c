/* Traps: the setjmp and longjmp behind fail.h. */
#include "base/fail.h"

#include <assert.h>
#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct {
    jmp_buf landing;
    hone_error *error;
    const char *subject;
} Trap;

static _Thread_local Trap *innermost;

static bool run_trapped(Trap *trap, void (*body)(void *), void *data)
{
    if (setjmp(trap->landing))
        return false;
    body(data);
    return true;
}

bool fail_protect(void (*body)(void *data), void *data, hone_error *error)
{
    /* Numbers in generated source and text graphs must not follow the host program's locale. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return error_set(error, "out of memory");
    locale_t callers = uselocale(plain);
    Trap trap = {.error = error}, *outer = innermost;
    innermost = &trap;
    bool succeeded = run_trapped(&trap, body, data);
    innermost = outer;
    uselocale(callers);
    freelocale(plain);
    return succeeded;
}

void fail(const char *format, ...)
{
    Trap *trap = innermost;
    assert(trap && "fail outside fail_protect");
    hone_error cause; /* an argument may point into trap->error */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.message, sizeof cause.message, format, arguments);
    va_end(arguments);
    if (trap->subject)
        error_set(trap->error, "%s: %s", trap->subject, cause.message);
    else
        error_set(trap->error, "%s", cause.message);
    longjmp(trap->landing, 1);
}

const char *fail_set_subject(const char *subject)
{
    if (!innermost)
        return NULL;
    const char *previous = innermost->subject;
    innermost->subject = subject;
    return previous;
}

bool error_set(hone_error *error, const char *format, ...)
{
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
    }
    return false;
}
