/* Comparing the summaries of choices, such as "reduce to f32[32, 48]", to find a problem at nearby sizes.
 * A false match costs one early trial, so the summary is enough. */
#ifndef HONE_STORE_SUMMARY_H
#define HONE_STORE_SUMMARY_H

/* The summary without its sizes, for the caller to free. */
char *summary_outline(const char *summary);

/* How many doublings and halvings turn one's sizes into the other's. They must have the same outline. */
double summary_distance(const char *a, const char *b);

#endif
