/* The `hone` program: runs models, and shows what the compiler makes of them. */
#include "cli/commands.h"

enum { SHARED_FLAGS = COMPILER_FLAGS | ONLY(FLAG_CASE) | ONLY(FLAG_PLAN) | ONLY(FLAG_JSON) };

static const Command commands[] = {
    {
        .name = "run",
        .synopsis = "hone run MODEL --inputs FILE --outputs FILE [--grad] [--repeat N] [--plan FILE]",
        .purpose = "Run a .pt2 archive or a .hone text graph, with the store's winners.",
        .examples =
            "  hone run resnet18.pt2 --inputs in.safetensors --outputs out.safetensors\n"
            "  hone run resnet18.pt2 --inputs in.safetensors --outputs out.safetensors --device reference\n",
        .takes_model = true,
        .allowed =
            SHARED_FLAGS | ONLY(FLAG_INPUTS) | ONLY(FLAG_OUTPUTS) | ONLY(FLAG_GRAD) | ONLY(FLAG_REPEAT),
        .required = ONLY(FLAG_OUTPUTS),
        .run = command_run,
    },
    {
        .name = "show",
        .synopsis = "hone show MODEL --stage graph|loops|program|source|fusion|facts [--train] [--target "
                    "ARCH] [--plan FILE]",
        .purpose = "Print one stage of a model's compilation.",
        .examples = "  hone show resnet18.pt2 --stage facts\n"
                    "  hone show suites/resnet18.hone --case b1 --stage source --target sm_90a\n",
        .takes_model = true,
        .allowed = SHARED_FLAGS | ONLY(FLAG_STAGE) | ONLY(FLAG_TRAIN) | ONLY(FLAG_TARGET),
        .required = ONLY(FLAG_STAGE),
        .run = command_show,
    },
    {
        .name = "pass",
        .synopsis = "hone pass MODEL --apply PASS [--apply PASS]...",
        .purpose = "Apply graph passes in turn, and print the text graph.",
        .examples = "  hone pass net.hone --apply split=conv --apply inline\n"
                    "  hone pass net.hone --apply simplify --apply 'partition=conv,map.*'\n",
        .takes_model = true,
        .allowed = ONLY(FLAG_CASE) | ONLY(FLAG_APPLY),
        .required = ONLY(FLAG_APPLY),
        .run = command_pass,
    },
};

int main(int argc, char **argv)
{
    return arguments_dispatch("hone", commands, G_N_ELEMENTS(commands), argc, argv);
}
