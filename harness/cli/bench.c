/* The `bench` program: tunes and times models, and looks into what it found. */
#include "cli/commands.h"

enum {
    SELECTING_FLAGS =
        COMPILER_FLAGS | ONLY(FLAG_SUITE) | ONLY(FLAG_MODEL) | ONLY(FLAG_CASE) | ONLY(FLAG_TRAIN)
};

static const Command commands[] = {
    {
        .name = "",
        .synopsis = "bench --suite NAME|all [--case NAME] | --model MODEL [--inputs FILE]... [--train]",
        .purpose = "Search for the fastest plan of each case, time it, and store the run.",
        .examples = "  bench --suite resnet18\n"
                    "  bench --suite resnet18 --case b1 --budget 10 --json\n"
                    "  bench --model m.pt2 --inputs in.safetensors --set matmul_precision=high\n",
        .allowed = SELECTING_FLAGS | ONLY(FLAG_INPUTS) | ONLY(FLAG_BUDGET) | ONLY(FLAG_NO_TUNE) |
                   ONLY(FLAG_RETUNE) | ONLY(FLAG_LABEL) | ONLY(FLAG_COUNTERS) | ONLY(FLAG_CACHE) |
                   ONLY(FLAG_JSON),
        .run = command_measure,
    },
    {
        .name = "list",
        .synopsis = "bench list",
        .purpose = "List the suites and their cases, with those in the folders of $HONE_SUITES.",
        .examples = "  bench list\n",
        .allowed = COMPILER_FLAGS | ONLY(FLAG_JSON),
        .run = command_list,
    },
    {
        .name = "explain",
        .synopsis = "bench explain --suite NAME [--case NAME] | --model MODEL",
        .purpose = "Say why each stored winner won.",
        .examples = "  bench explain --suite resnet18 --case b1\n",
        .allowed = SELECTING_FLAGS | ONLY(FLAG_JSON),
        .run = command_explain,
    },
    {
        .name = "export-plan",
        .synopsis = "bench export-plan --suite NAME --case NAME | --model MODEL -o FILE",
        .purpose = "Write the stored winners as a plan, for `hone run --plan`.",
        .examples = "  bench export-plan --model m.pt2 -o m.plan\n",
        .allowed = SELECTING_FLAGS | ONLY(FLAG_OUTPUT) | ONLY(FLAG_JSON),
        .required = ONLY(FLAG_OUTPUT),
        .run = command_export_plan,
    },
};

int main(int argc, char **argv)
{
    return arguments_dispatch("bench", commands, G_N_ELEMENTS(commands), argc, argv);
}
