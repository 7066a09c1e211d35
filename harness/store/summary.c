/* See summary.h. */
#include "store/summary.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* Moves past the next size, and returns it; or to the end, and returns -1. Adds what is skipped to `rest`. */
static double next_size(const char **text, GString *rest)
{
    for (; **text; ++*text) {
        g_string_append_c(rest, **text);
        if (strchr("[ ", **text) && g_ascii_isdigit((*text)[1]))
            return (double)g_ascii_strtoull(*text + 1, (char **)text, 10);
    }
    return -1;
}

char *summary_outline(const char *summary)
{
    GString *outline = g_string_new("");
    while (next_size(&summary, outline) >= 0)
        continue;
    return g_string_free(outline, FALSE);
}

double summary_distance(const char *a, const char *b)
{
    g_autoptr(GString) skipped = g_string_new("");
    double distance = 0;
    for (double size; (size = next_size(&a, skipped)) >= 0;)
        distance += fabs(log2(fmax(size, 1) / fmax(next_size(&b, skipped), 1)));
    return distance;
}
