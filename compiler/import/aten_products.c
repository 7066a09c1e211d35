/* ATen's matrix products, convolutions and attention. */
#include "import/aten_table.h"
#include "ops/products.h"
#include "ops/views.h"

static Value tensor_at(const Call *call, int position)
{
    return call_tensor(call, call->arguments[position].keyword);
}

static Value matmul(const Call *call)
{
    return ops_matmul(call->graph, tensor_at(call, 0), tensor_at(call, 1));
}

static Value matmul_add(const Call *call)
{
    return ops_matmul_add(call->graph, tensor_at(call, 1), tensor_at(call, 2), call_self(call),
                          call_operand(call, "alpha"), call_operand(call, "beta"));
}

static Value linear(const Call *call)
{
    return ops_linear(call->graph, call_self(call), call_tensor(call, "weight"),
                      call_optional_tensor(call, "bias"));
}

static Value outer(const Call *call)
{
    Operand column = operand_tensor(call->graph, ops_along(call->graph, call_self(call), 0, 2));
    return ops_arithmetic(call->graph, SCALAR_MUL, column, call_operand(call, "vec2"));
}

static Value einsum(const Call *call)
{
    int count;
    const Value *operands = call_tensors(call, "tensors", false, &count);
    return ops_einsum(call->graph, call_text(call, "equation"), operands, count);
}

/* "same" puts the odd element of padding at the end. */
static void pad_by_name(const Call *call, Value weight, Convolution *convolution)
{
    bool same = call_choice(call, "padding", (const char *[]){"valid", "same", NULL});
    for (int i = 0; i < convolution->step.count; i++) {
        Sym reach =
            sym_mul(sym_offset(ops_size(call->graph, weight, 2 + i), -1), convolution->dilation.items[i]);
        Sym total = sym_scale(reach, same), half = sym_div(total, sym_const(2));
        shape_push(&convolution->before, half);
        shape_push(&convolution->after, sym_sub(total, half));
    }
}

/* The variant says whether it is transposed, unless an argument does. */
static Value convolution(const Call *call)
{
    Graph *graph = call->graph;
    Value x = call_self(call), weight = call_tensor(call, "weight"),
          bias = call_optional_tensor(call, "bias");
    int count = ops_rank(graph, weight) - 2;
    int64_t groups = call_integer(call, "groups");
    if (count < 1 || groups < 1 || groups > INT32_MAX)
        fail("a convolution needs a weight of at least three axes, and a positive number of groups");
    Convolution shape = {.step = call_per_axis(call, "stride", count),
                         .dilation = call_per_axis(call, "dilation", count),
                         .groups = (int)groups};
    if (call_argument(call, "padding").kind == ARGUMENT_TEXT)
        pad_by_name(call, weight, &shape);
    else
        shape.before = shape.after = call_per_axis(call, "padding", count);
    if (!call->variant && !call_flag(call, "transposed"))
        return ops_convolution(graph, x, weight, bias, &shape);
    Shape extra = call_per_axis(call, "output_padding", count);
    for (int i = 0; i < count; i++)
        shape.after.items[i] = sym_sub(shape.after.items[i], extra.items[i]);
    return ops_transposed_convolution(graph, x, weight, bias, &shape);
}

static Value attention(const Call *call)
{
    Operand scale;
    Attention options = {.mask = call_optional_tensor(call, "attn_mask"),
                         .dropout = call_real(call, "dropout_p"),
                         .causal = call_flag(call, "is_causal"),
                         .shared_heads = call_flag(call, "enable_gqa"),
                         .scale = call_optional_operand(call, "scale", &scale)};
    return ops_attention(call->graph, call_self(call), call_tensor(call, "key"), call_tensor(call, "value"),
                         &options);
}

#define DIRECT "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1"
#define TRANSPOSED "input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1"

const AtenOp ATEN_PRODUCTS[] = {
    {"matmul", "default", "self, other", matmul},
    {"mm", "default", "self, mat2", matmul},
    {"bmm", "default", "self, mat2", matmul},
    {"mv", "default", "self, vec", matmul},
    {"dot", "default", "self, tensor", matmul},
    {"addmm", "default", "self, mat1, mat2, beta=1, alpha=1", matmul_add},
    {"addmv", "default", "self, mat, vec, beta=1, alpha=1", matmul_add},
    {"baddbmm", "default", "self, batch1, batch2, beta=1, alpha=1", matmul_add},
    {"linear", "default", "input, weight, bias=None", linear},
    {"outer", "default", "self, vec2", outer},
    {"einsum", "default", "equation, tensors, path=None", einsum},

    {"conv1d", "default padding", DIRECT, convolution},
    {"conv2d", "default padding", DIRECT, convolution},
    {"conv3d", "default padding", DIRECT, convolution},
    {"conv_transpose1d", "default", TRANSPOSED, convolution, true},
    {"conv_transpose2d", "input", TRANSPOSED, convolution, true},
    {"conv_transpose3d", "input", TRANSPOSED, convolution, true},
    {"convolution", "default",
     "input, weight, bias, stride, padding, dilation, transposed, output_padding, groups", convolution},

    {"scaled_dot_product_attention", "default",
     "query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False",
     attention},
    {0},
};
