/* Each output lies between two guard bands, in one buffer of bytes. Before a check the buffer is
 * filled from an image with poison for the output; afterwards it is read back whole. */
#include "worker/fixture.h"

#include "worker/inputs.h"

enum { GUARD_BYTES = 4096, GUARD_VALUE = 0xa5 };

struct Fixture {
    hone_target *target;
    Tensors *given, *inputs, *inputs_after; /* on the host, on the target, and read back */
    Tensors *exact;
    Tensors *buffers;     /* on the target */
    hone_tensor *outputs; /* within them */
    Tensors *poison, *seen;

    /* Many candidates give the same bits, and comparing bytes is far cheaper than measuring. */
    Tensors *measured;
    Accuracy accuracy; /* of `measured` */
    bool has_measured;
};

/* Copies with HONE_F64 for each floating-point type. */
static Tensors *widened(const hone_tensor *tensors, int count, hone_error *error)
{
    g_autofree hone_tensor *wide = g_memdup2(tensors, count * sizeof *tensors);
    for (int i = 0; i < count; i++)
        if (hone_dtype_is_float(wide[i].dtype))
            wide[i].dtype = HONE_F64;
    Tensors *copies = tensors_allocate(NULL, wide, count, error);
    for (int i = 0; copies && i < count; i++)
        if (wide[i].dtype != tensors[i].dtype)
            hone_tensor_get(&tensors[i], 0, hone_tensor_count(&tensors[i]), copies->items[i].data);
        else if (hone_tensor_bytes(&tensors[i]) > 0)
            memcpy(copies->items[i].data, tensors[i].data, hone_tensor_bytes(&tensors[i]));
    return copies;
}

static Tensors *run_oracle(hone_program *program, hone_runner *oracle, const Tensors *inputs,
                           hone_error *error)
{
    int count;
    hone_program_outputs(program, &count);
    g_autofree hone_tensor *outputs = g_new0(hone_tensor, (guint)count);
    bool ran = oracle ? hone_run(oracle, inputs->items, outputs, NULL, error)
                      : hone_program_exact(program, inputs->items, outputs, error);
    return ran ? widened(outputs, count, error) : NULL;
}

/* The output within the i-th of some guarded buffers. */
static hone_tensor output_in(const Fixture *fixture, const Tensors *buffers, int i)
{
    hone_tensor output = fixture->outputs[i];
    output.data = (char *)buffers->items[i].data + GUARD_BYTES;
    return output;
}

/* Sizes come from the oracle, since they may depend on the inputs. */
static bool make_outputs(Fixture *fixture, const hone_program *program, hone_error *error)
{
    int count;
    const hone_named_tensor *declared = hone_program_outputs(program, &count);
    g_autofree hone_tensor *guarded = g_new0(hone_tensor, (guint)count);
    fixture->outputs = g_new0(hone_tensor, (guint)count);
    for (int i = 0; i < count; i++) {
        fixture->outputs[i] = fixture->exact->items[i];
        fixture->outputs[i].dtype = declared[i].tensor.dtype;
        int64_t bytes = GUARD_BYTES + (int64_t)hone_tensor_bytes(&fixture->outputs[i]) + GUARD_BYTES;
        guarded[i] = (hone_tensor){.dtype = HONE_U8, .rank = 1, .sizes = {bytes}};
    }
    if (!(fixture->poison = tensors_allocate(NULL, guarded, count, error)) ||
        !(fixture->seen = tensors_allocate(NULL, guarded, count, error)) ||
        !(fixture->measured = tensors_allocate(NULL, guarded, count, error)))
        return false;
    for (int i = 0; i < count; i++) {
        memset(fixture->poison->items[i].data, GUARD_VALUE, hone_tensor_bytes(&guarded[i]));
        hone_tensor poisoned = output_in(fixture, fixture->poison, i);
        accuracy_poison(&poisoned, &fixture->exact->items[i]);
    }
    return true;
}

Fixture *fixture_create(hone_program *program, hone_runner *oracle, const char *path, hone_error *error)
{
    g_autoptr(Fixture) fixture = g_new0(Fixture, 1);
    const Tensors *given = fixture->given = inputs_make(program, path, error);
    bool made = given && (fixture->exact = run_oracle(program, oracle, given, error)) &&
                (fixture->inputs_after = tensors_allocate(NULL, given->items, given->count, error)) &&
                make_outputs(fixture, program, error);
    return made ? g_steal_pointer(&fixture) : NULL;
}

bool fixture_place(Fixture *fixture, hone_target *target, hone_error *error)
{
    const Tensors *given = fixture->given, *poison = fixture->poison;
    fixture->target = target;
    if (!(fixture->inputs = tensors_clone(target, NULL, given->items, given->count, error)) ||
        !(fixture->buffers = tensors_allocate(target, poison->items, poison->count, error)))
        return false;
    for (int i = 0; i < poison->count; i++)
        fixture->outputs[i] = output_in(fixture, fixture->buffers, i);
    return true;
}

void fixture_free(Fixture *fixture)
{
    if (!fixture)
        return;
    Tensors *owned[] = {fixture->given,   fixture->inputs, fixture->inputs_after, fixture->exact,
                        fixture->buffers, fixture->poison, fixture->seen,         fixture->measured};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        tensors_free(owned[i]);
    g_free(fixture->outputs);
    g_free(fixture);
}

bool fixture_call(Fixture *fixture, hone_runner *runner, void *stream, hone_error *error)
{
    return hone_run(runner, fixture->inputs->items, fixture->outputs, stream, error);
}

static bool same_bytes(const Tensors *a, const Tensors *b)
{
    for (int i = 0; i < a->count; i++)
        if (memcmp(a->items[i].data, b->items[i].data, hone_tensor_bytes(&a->items[i])) != 0)
            return false;
    return true;
}

static bool guards_hold(const Fixture *fixture)
{
    for (int i = 0; i < fixture->seen->count; i++) {
        const char *seen = fixture->seen->items[i].data, *guard = fixture->poison->items[i].data;
        size_t after = GUARD_BYTES + hone_tensor_bytes(&fixture->outputs[i]);
        if (memcmp(seen, guard, GUARD_BYTES) != 0 || memcmp(seen + after, guard, GUARD_BYTES) != 0)
            return false;
    }
    return true;
}

static Accuracy measure_seen(Fixture *fixture)
{
    if (fixture->has_measured && same_bytes(fixture->seen, fixture->measured))
        return fixture->accuracy;
    Tensors *seen = fixture->seen;
    g_autofree hone_tensor *outputs = g_new0(hone_tensor, (guint)seen->count);
    for (int i = 0; i < seen->count; i++)
        outputs[i] = output_in(fixture, seen, i);
    fixture->accuracy = accuracy_measure(outputs, fixture->exact->items, seen->count);
    fixture->seen = fixture->measured;
    fixture->measured = seen;
    fixture->has_measured = true;
    return fixture->accuracy;
}

bool fixture_check(Fixture *fixture, hone_runner *runner, Findings *findings, hone_error *error)
{
    /* The second call finds what the first left behind in the runner, and may replay a CUDA graph. */
    for (int call = 0; call < 2; call++) {
        if (!tensors_copy(fixture->buffers, NULL, fixture->poison->items, error) ||
            !fixture_call(fixture, runner, NULL, error) || !hone_target_synchronize(fixture->target, error) ||
            !tensors_copy(fixture->seen, fixture->target, fixture->buffers->items, error))
            return false;
        if (!guards_hold(fixture))
            findings->damage = "it wrote outside an output";
        findings->accuracy = accuracy_looser(findings->accuracy, measure_seen(fixture));
    }
    if (!tensors_copy(fixture->inputs_after, fixture->target, fixture->inputs->items, error))
        return false;
    if (!same_bytes(fixture->inputs_after, fixture->given))
        findings->damage = "it wrote to an input";
    return true;
}
