/* A worker whose kernels misbehave as $HONE_TEST_FAULT says. It is the real worker, linked with
 * --wrap so that its calls into libhone pass through here.
 *
 * The fault strikes the first candidate of each choice; with $HONE_TEST_FAULT_IN_DEFAULT, the default plan.
 */
#include "common/common.h"

#include <math.h>
#include <unistd.h>

__typeof__(hone_program_piece) __real_hone_program_piece, __wrap_hone_program_piece;
__typeof__(hone_runner_create) __real_hone_runner_create, __wrap_hone_runner_create;
__typeof__(hone_run) __real_hone_run, __wrap_hone_run;

static const void *faulty_program, *faulty_runner;

static bool fault_is(const char *name)
{
    return g_strcmp0(g_getenv("HONE_TEST_FAULT"), name) == 0;
}

/* A sound object may take the address of a faulty one that was freed. */
static void mark(const void **faulty, const void *object, bool is_faulty)
{
    if (is_faulty || *faulty == object)
        *faulty = is_faulty ? object : NULL;
}

hone_program *__wrap_hone_program_piece(hone_program *program, int choice, const char *value,
                                        hone_error *error)
{
    int count;
    const char *const *candidates = hone_program_candidates(program, choice, &count, error);
    bool is_faulty = candidates && count > 0 && strcmp(value, candidates[0]) == 0;
    if (is_faulty && fault_is("compiler crash"))
        abort();
    hone_program *piece = __real_hone_program_piece(program, choice, value, error);
    mark(&faulty_program, piece, is_faulty);
    return piece;
}

hone_runner *__wrap_hone_runner_create(hone_program *program, hone_error *error)
{
    hone_runner *runner = __real_hone_runner_create(program, error);
    bool is_first_whole = !faulty_runner && g_getenv("HONE_TEST_FAULT_IN_DEFAULT");
    mark(&faulty_runner, runner, program == faulty_program || is_first_whole);
    return runner;
}

bool __wrap_hone_run(hone_runner *runner, const hone_tensor *inputs, hone_tensor *outputs, void *stream,
                     hone_error *error)
{
    if (runner != faulty_runner)
        return __real_hone_run(runner, inputs, outputs, stream, error);
    if (fault_is("crash"))
        abort();
    if (fault_is("device fault"))
        return refuse(error, "an illegal memory access was encountered");
    while (fault_is("hang"))
        pause();
    if (fault_is("nothing written"))
        return true;
    bool ran = __real_hone_run(runner, inputs, outputs, stream, error);
    int64_t count = hone_tensor_count(outputs);
    if (fault_is("one wrong"))
        hone_tensor_set(outputs, count - 1, 1, &(double){100});
    if (fault_is("overrun"))
        ((char *)outputs->data)[hone_tensor_bytes(outputs)] = 0;
    if (fault_is("input overwritten"))
        hone_tensor_set(inputs, 0, 1, &(double){NAN});
    return ran;
}
