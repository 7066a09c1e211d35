/* Loading libcupti, and wording its failures. It is never unloaded, as it hooks into the driver. */
#include "measure/cupti_library.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

bool cupti_fail(Cupti *cupti, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!cupti->failure[0])
        vsnprintf(cupti->failure, sizeof cupti->failure, format, arguments);
    va_end(arguments);
    return false;
}

bool cupti_check(Cupti *cupti, CUptiResult result, const char *action)
{
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = "an unknown error";
    cupti->cuptiGetResultString(result, &name);
    const char *advice = result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
                             ? "; run as root, or load the driver with NVreg_RestrictProfilingToAdminUsers=0"
                             : "";
    return cupti_fail(cupti, "CUPTI could not %s: %s%s", action, name, advice);
}

static void *find_function(Cupti *cupti, void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        cupti_fail(cupti, "%s lacks %s", HONE_CUPTI_NAME, name);
    return function;
}

/* The build's own toolkit comes first; a program copied elsewhere searches the library path. */
static void *open_library(void)
{
    void *library = dlopen(HONE_CUPTI_FOLDER "/" HONE_CUPTI_NAME, RTLD_NOW);
    if (!library)
        return dlopen(HONE_CUPTI_NAME, RTLD_NOW);
    /* CUPTI opens these by name, with the same flag, and does not look in its own folder. */
    dlopen(HONE_CUPTI_FOLDER "/libnvperf_host.so", RTLD_LAZY | RTLD_DEEPBIND);
    dlopen(HONE_CUPTI_FOLDER "/libnvperf_target.so", RTLD_LAZY | RTLD_DEEPBIND);
    return library;
}

bool cupti_load(Cupti *cupti)
{
    *cupti = (Cupti){0};
    void *library = open_library();
    if (!library)
        return cupti_fail(cupti, "CUPTI could not be loaded: %s", dlerror());
#define FIND(name) cupti->name = find_function(cupti, library, #name);
    CUPTI_FUNCTIONS(FIND)
#undef FIND
    return !cupti->failure[0];
}
