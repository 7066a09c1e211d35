/* Matches a file's tensors with a program's inputs by name. Types and sizes are hone_run's to check. */
#include "common/common.h"

static GHashTable *index_by_name(const hone_named_tensor *tensors, int count)
{
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int i = 0; i < count; i++)
        g_hash_table_insert(index, g_strdup(tensors[i].name), (hone_tensor *)&tensors[i].tensor);
    return index;
}

/* Appends `lead` and the names that `others` lacks, if there are any. */
static void list_absent(GString *text, const char *lead, const hone_named_tensor *tensors, int count,
                        GHashTable *others)
{
    const char *separator = lead;
    for (int i = 0; i < count; i++)
        if (!others || !g_hash_table_contains(others, tensors[i].name)) {
            g_string_append_printf(text, "%s%s", separator, tensors[i].name);
            separator = ", ";
        }
}

/* A parameter or buffer that the file lacks keeps its value in the model. An output's gradient is always
 * welcome, though a step does not ask for one that changes nothing. */
static void excuse_names(const hone_program *program, GHashTable *wanted_names, GHashTable *given_names)
{
    const hone_program *forward = hone_program_pass(program, HONE_FORWARD);
    int count;
    const hone_named_tensor *inputs = hone_program_inputs(program, &count);
    for (int i = 0; i < count; i++)
        if (inputs[i].tensor.data && !g_hash_table_contains(given_names, inputs[i].name))
            g_hash_table_insert(given_names, g_strdup(inputs[i].name), (hone_tensor *)&inputs[i].tensor);
    const hone_named_tensor *outputs = forward ? hone_program_outputs(forward, &count) : NULL;
    for (int i = 0; outputs && i < count; i++)
        g_hash_table_insert(wanted_names, g_strconcat("grad_", outputs[i].name, NULL), NULL);
}

bool hone_inputs_match(const hone_program *program, const hone_tensor_file *file, const char *path,
                       hone_tensor *inputs, hone_error *error)
{
    int wanted_count, given_count;
    const hone_named_tensor *wanted = hone_program_inputs(program, &wanted_count);
    const hone_named_tensor *given = hone_tensor_file_entries(file, &given_count);
    g_autoptr(GHashTable) wanted_names = index_by_name(wanted, wanted_count);
    g_autoptr(GHashTable) given_names = index_by_name(given, given_count);
    excuse_names(program, wanted_names, given_names);

    g_autoptr(GString) faults = g_string_new("");
    list_absent(faults, "; missing: ", wanted, wanted_count, given_names);
    list_absent(faults, "; unknown: ", given, given_count, wanted_names);
    if (faults->len) {
        list_absent(faults, "; the model takes: ", wanted, wanted_count, NULL);
        return refuse(error, "the tensor names in %s are not the model's inputs%s", path, faults->str);
    }
    for (int i = 0; i < wanted_count; i++)
        inputs[i] = *(const hone_tensor *)g_hash_table_lookup(given_names, wanted[i].name);
    return true;
}
