/* Child processes, whose output goes to files in the scratch folder. */
#include "support/programs.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static GPid start(Scratch *scratch, const char *line)
{
    g_auto(GStrv) words = NULL;
    cr_assert(g_shell_parse_argv(line, NULL, &words, NULL));
    g_autofree char *name = words[0];
    words[0] = g_build_filename(HONE_BINARY_DIR, "bin", name, NULL);
    g_setenv("HONE_RESULTS", scratch_path(scratch, "store"), true);
    int out = creat(scratch_path(scratch, "stdout"), 0600),
        err = creat(scratch_path(scratch, "stderr"), 0600);
    GPid child;
    cr_assert(g_spawn_async_with_fds(scratch->folder, words, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                     &child, -1, out, err, NULL));
    close(out);
    close(err);
    return child;
}

static const char *contents(Scratch *scratch, const char *name)
{
    g_autofree char *text = NULL;
    cr_assert(g_file_get_contents(scratch_path(scratch, name), &text, NULL, NULL));
    return scratch_keep(scratch, text);
}

static Finished finish(Scratch *scratch, GPid child)
{
    int status;
    cr_assert(waitpid(child, &status, 0) == child);
    return (Finished){WIFEXITED(status) ? WEXITSTATUS(status) : -1, contents(scratch, "stdout"),
                      contents(scratch, "stderr")};
}

Finished run_program(Scratch *scratch, const char *line)
{
    return finish(scratch, start(scratch, line));
}

Finished interrupt_program(Scratch *scratch, const char *line, const char *cue)
{
    const char *path = scratch_path(scratch, cue);
    GPid child = start(scratch, line);
    siginfo_t ended = {0};
    while (access(path, F_OK) != 0 && waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           !ended.si_pid)
        g_usleep(10000);
    kill(child, SIGINT);
    return finish(scratch, child);
}

json_t *run_for_json(Scratch *scratch, const char *line)
{
    Finished finished = run_program(scratch, line);
    cr_assert_eq(finished.status, 0, "%s: %s", line, finished.err);
    json_t *object = json_loadb(finished.out, strcspn(finished.out, "\n"), 0, NULL);
    cr_assert(object, "%s printed: %s", line, finished.out);
    return object;
}

void expect_refusal(Scratch *scratch, const char *line, int status, const char *words)
{
    Finished finished = run_program(scratch, line);
    cr_expect_eq(finished.status, status, "%s: %s", line, finished.err);
    cr_expect_str_empty(finished.out, "%s", line);
    expect_words(finished.err, words);
    cr_expect(!strstr(finished.err, "\nhone: ") && !strstr(finished.err, "\nbench: "), "several messages: %s",
              finished.err);
}

static const json_t *member_at(const json_t *object, const char *path)
{
    g_auto(GStrv) keys = g_strsplit(path, ".", -1);
    for (char **key = keys; *key; key++)
        object = json_object_get(object, *key);
    return object;
}

double number_at(const json_t *object, const char *path)
{
    cr_assert(json_is_number(member_at(object, path)), "%s is not a number", path);
    return json_number_value(member_at(object, path));
}

const char *text_at(const json_t *object, const char *path)
{
    cr_assert(json_is_string(member_at(object, path)), "%s is not text", path);
    return json_string_value(member_at(object, path));
}

bool have_gpu(void)
{
    hone_error error;
    g_autoptr(hone_target) gpu = hone_target_open(HONE_CUDA, NULL, 0, &error);
    return gpu;
}
