/* Finds the harness's own files from where the library lies, so that a tree can be moved whole.
 *
 * Beside the library is a folder "hone" with the worker program. In a build tree it also has a file
 * "checkout" with the relative path of the sources. */
#include "common/common.h"

#include <dlfcn.h>

static char *beside_library(const char *relative)
{
    static const char landmark = 0;
    Dl_info library = {0};
    dladdr(&landmark, &library);
    g_autofree char *resolved = realpath(library.dli_fname, NULL);
    g_autofree char *folder = g_path_get_dirname(resolved ? resolved : library.dli_fname);
    g_autofree char *path = g_build_filename(folder, relative, NULL);
    return g_canonicalize_filename(path, NULL);
}

char *locate_checkout(void)
{
    g_autofree char *marker = beside_library("hone/checkout");
    g_autofree char *relative = NULL;
    return g_file_get_contents(marker, &relative, NULL, NULL) ? beside_library(g_strchomp(relative)) : NULL;
}

char *locate_worker(void)
{
    return beside_library("hone/hone-worker");
}

char *hone_suite_folder(void)
{
    g_autofree char *checkout = locate_checkout();
    return checkout ? g_build_filename(checkout, "suites", NULL) : beside_library("../share/hone/suites");
}
