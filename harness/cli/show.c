/* `hone show`. Facts are gathered as JSON, and their text form is printed from that. */
#include "cli/commands.h"

#include <stdio.h>

static json_t *launches_json(const hone_facts *facts)
{
    json_t *launches = json_array();
    for (int i = 0; i < facts->kernel_count; i++) {
        const hone_kernel *kernel = &facts->kernels[i];
        json_t *registers = kernel->registers < 0 ? json_null() : json_integer(kernel->registers);
        json_array_append_new(launches,
                              json_pack("{s:o, s:o, s:o, s:i, s:b}", "name", json_text(kernel->name),
                                        "origins", json_text(kernel->origins), "registers", registers,
                                        "spills", kernel->spills, "over_max_spills", kernel->over_limit));
    }
    return launches;
}

static json_t *saved_json(const hone_facts *facts)
{
    json_t *names = json_array();
    for (int i = 0; i < facts->saved_count; i++)
        json_array_append_new(names, json_text(facts->saved[i]));
    return names;
}

static json_t *facts_json(const Compiled *compiled, const hone_facts *facts)
{
    int choice_count;
    hone_program_choices(compiled->program, &choice_count);
    json_t *all = compiled_json(compiled);
    json_object_set_new(all, "choices", json_integer(choice_count));
    json_object_set_new(all, "planned_choices", json_integer(facts->planned_choices));
    json_object_set_new(all, "kernels", json_integer(facts->kernel_count));
    json_object_set_new(all, "views", json_integer(facts->views));
    json_object_set_new(all, "spills", json_integer(facts->spills));
    json_object_set_new(all, "peak_bytes", json_integer(facts->peak_bytes));
    json_object_set_new(all, "flops", json_number(facts->flops));
    json_object_set_new(all, "bytes", json_number(facts->bytes));
    json_object_set_new(all, "precision", json_text(hone_dtype_name(facts->precision)));
    json_object_set_new(all, "tf32", json_boolean(facts->tf32));
    if (hone_program_pass(compiled->program, HONE_FORWARD)) {
        json_object_set_new(all, "saved", saved_json(facts));
        json_object_set_new(all, "saved_bytes", json_integer(facts->saved_bytes));
    }
    json_object_set_new(all, "key", json_text(facts->key));
    json_object_set_new(all, "source_digest", json_text(facts->source_digest));
    return all;
}

static void print_names(const char *key, const json_t *names)
{
    printf("%-16s", key);
    for (size_t i = 0; i < json_array_size(names); i++)
        printf(" %s", json_string_value(json_array_get(names, i)));
    putchar('\n');
}

static void print_facts(json_t *all, const hone_facts *facts)
{
    const char *key;
    json_t *value;
    json_object_foreach (all, key, value) {
        if (json_is_string(value))
            printf("%-16s %s\n", key, json_string_value(value));
        else if (json_is_array(value))
            print_names(key, value);
        else if (json_is_number(value))
            printf("%-16s %.0f\n", key, json_number_value(value));
        else
            printf("%-16s %s\n", key, json_is_true(value) ? "true" : "false");
    }
    int width = (int)strlen("kernel");
    for (int i = 0; i < facts->kernel_count; i++)
        width = MAX(width, (int)strlen(facts->kernels[i].name));
    if (facts->kernel_count > 0)
        printf("\n%-*s  registers  spills  computes\n", width, "kernel");
    for (int i = 0; i < facts->kernel_count; i++) {
        const hone_kernel *kernel = &facts->kernels[i];
        g_autofree char *registers = g_strdup_printf("%d", kernel->registers);
        printf("%-*s  %9s  %6d  %s%s\n", width, kernel->name, kernel->registers < 0 ? "-" : registers,
               kernel->spills, kernel->over_limit ? "(above max_spills) " : "", kernel->origins);
    }
}

static bool show_facts(const Compiled *compiled, bool as_json, hone_error *error)
{
    const hone_facts *facts = hone_program_facts(compiled->program, error);
    if (!facts)
        return false;
    json_auto_t *all = facts_json(compiled, facts);
    if (as_json) {
        json_object_set_new(all, "launches", launches_json(facts));
        json_print(json_incref(all));
    } else {
        print_facts(all, facts);
    }
    return true;
}

static bool show_text(const Compiled *compiled, const char *name, bool as_json, hone_error *error)
{
    static const char *const names[] = {[HONE_STAGE_GRAPH] = "graph",
                                        [HONE_STAGE_LOOPS] = "loops",
                                        [HONE_STAGE_PROGRAM] = "program",
                                        [HONE_STAGE_SOURCE] = "source",
                                        [HONE_STAGE_FUSION] = "fusion"};
    hone_stage stage = HONE_STAGE_GRAPH;
    while (stage < HONE_STAGE_FUSION && strcmp(names[stage], name) != 0)
        stage++;
    const char *text = hone_program_text(compiled->program, stage, error);
    if (!text)
        return false;
    if (as_json) {
        json_t *all = compiled_json(compiled);
        json_object_set_new(all, "stage", json_text(name));
        json_object_set_new(all, "text", json_text(text));
        json_print(all);
    } else {
        compiled_announce(compiled);
        fputs(text, stdout);
    }
    return true;
}

ExitStatus command_show(const Arguments *arguments, hone_error *error)
{
    const char *stage = arguments_text(arguments, FLAG_STAGE);
    bool as_json = arguments_have(arguments, FLAG_JSON);
    g_auto(Compiled) compiled = {0};
    if (!setup_compile(&compiled, arguments, error))
        return EXIT_FAILED;
    bool shown = strcmp(stage, "facts") == 0 ? show_facts(&compiled, as_json, error)
                                             : show_text(&compiled, stage, as_json, error);
    return shown ? EXIT_DONE : EXIT_FAILED;
}
