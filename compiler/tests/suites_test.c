/* Every graph of the suites builds, with the weights and the output of the model that it stands for. */
#include "base/files.h"
#include "import/import.h"
#include "support/protect.h"

static int64_t weight_count(const Graph *graph)
{
    int64_t count = 0;
    LIST_EACH (node, graph->body->nodes)
        if ((*node)->op == OP_WEIGHT)
            count += tensor_count(&(*node)->at.weight->tensor);
    return count;
}

ARENA_TEST(suites, build)
{
    /* PyTorch's count of parameters, and then of batch-norm statistics. */
    enum { RESNET = 11689512 + 9600, MOBILENET = 3504872 + 34112, BLOCK = 7087872 };
    static const struct {
        const char *suite, *graph;
        int weights, outputs;
        const char *last_output;
    } CASES[] = {
        {"resnet18", "b16", RESNET, 1, "f32[16, 1000]"},
        {"resnet18", "b1", RESNET, 1, "f32[1, 1000]"},
        {"resnet18", "b16-bf16", RESNET, 1, "bf16[16, 1000]"},
        {"resnet18", "b16-fp16", RESNET, 1, "f16[16, 1000]"},
        {"mobilenet", "b1", MOBILENET, 1, "f32[1, 1000]"},
        {"transformer", "b1-s128", 12 * BLOCK, 1, "f32[1, 128, 768]"},
        {"transformer", "b8-s512-bf16", 2 * BLOCK, 1, "bf16[8, 512, 768]"},
        {"softmax", "2x8192", 0, 1, "f32[2, 8192]"},
        {"softmax", "4096x8192", 0, 1, "f32[4096, 8192]"},
        {"softmax", "32x262144", 0, 1, "f32[32, 262144]"},
        {"pointwise", "cat-1k", 0, 1, "f32[2048]"},
        {"pointwise", "cat-16m", 0, 1, "f32[33554432]"},
        {"pointwise", "chain-1k", 0, 3, "f32[1024]"},
        {"norm", "add-norm-gelu", 0, 1, "f32[4096, 1024]"},
        {"spills", "30", 0, 31, "f32[512]"},
        {"spills", "7", 0, 8, "f32[512]"},
        {"partition", "cos-cos", 0, 1, "f32[2048, 2048]"},
        {"partition", "add-norm-gelu", 0, 1, "f32[4096, 1024]"},
        {"partition", "block", BLOCK, 1, "f32[4, 256, 768]"},
        {"partition", "resnet18", 11689512, 1, "f32[4, 1000]"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        Arena *scratch = arena_create(arena);
        const char *path = arena_printf(scratch, "%s/suites/%s.hone", HONE_SOURCE_DIR, CASES[i].suite);
        const Graph *graph = import_text(scratch, file_read_text(scratch, path), path, CASES[i].graph);
        cr_expect_eq(weight_count(graph), CASES[i].weights, "%s/%s", CASES[i].suite, CASES[i].graph);
        cr_assert_eq(graph->body->results.count, CASES[i].outputs);
        Value last = graph->body->results.items[CASES[i].outputs - 1];
        cr_expect_str_eq(type_string(scratch, graph_type(graph, last)), CASES[i].last_output);
        arena_destroy(scratch);
    }
}
