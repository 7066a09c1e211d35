/* A run's HDF5 file. */
#ifndef HONE_STORE_FILE_H
#define HONE_STORE_FILE_H

#include "store/record.h"

/* Whenever the process dies, `path` has either all of the record or what it had before. */
bool run_file_write(const Record *record, const char *path, hone_error *error);

/* On failure, `error` says what is wrong with the file without naming it, as in "is damaged". */
Record *run_file_read(const char *path, hone_error *error);

/* The version of the HDF5 library. */
const char *run_file_library(void);

#endif
