/* The commands of `hone` and `bench`, as Command.run. */
#ifndef HONE_CLI_COMMANDS_H
#define HONE_CLI_COMMANDS_H

#include "cli/setup.h"

ExitStatus command_run(const Arguments *arguments, hone_error *error);
ExitStatus command_pass(const Arguments *arguments, hone_error *error);
ExitStatus command_show(const Arguments *arguments, hone_error *error);

ExitStatus command_measure(const Arguments *arguments, hone_error *error);
ExitStatus command_list(const Arguments *arguments, hone_error *error);
ExitStatus command_explain(const Arguments *arguments, hone_error *error);
ExitStatus command_export_plan(const Arguments *arguments, hone_error *error);

#endif
