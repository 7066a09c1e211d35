/* Reads integer expressions written in Python's syntax: sizes in text graphs, and a .pt2 archive's
 * range keys and guards. */
#ifndef HONE_SYM_PARSE_H
#define HONE_SYM_PARSE_H

#include "sym/sym.h"

/* Reads the name at `*cursor`, with any suffix that belongs to it, and advances past it. Returns
 * NULL, without advancing, for a name that it does not know. */
typedef Sym SymResolver(const char **cursor, void *data);

/* Reads the longest expression at `*cursor`, on one line, and advances past it. It has integers,
 * names, + - * // % **, parentheses, min and max (either case), comparisons, and, or, not. Returns
 * NULL, with `*cursor` at the fault, if there is none or it nests more than 64 deep. */
Sym sym_parse(const char **cursor, SymResolver *resolve, void *data);

#endif
