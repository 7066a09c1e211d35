/* Starts workers with posix_spawn, since CUDA does not survive a fork.
 *
 * A worker leads a process group of its own. Ctrl-C at a terminal therefore reaches only the parent,
 * which decides what to abandon, and killing the group also ends the worker's compilers. */
#include "measure/process.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct Process {
    pid_t id;
    int channel;
    int log; /* all that it prints */
    GString *received;
};

static int spawn(Process *process, char *const *arguments, int far_end)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, process->log, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, process->log, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, far_end, WORKER_CHANNEL);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int cause = posix_spawn(&process->id, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static void process_free(Process *process)
{
    close(process->channel);
    close(process->log);
    g_string_free(process->received, true);
    g_free(process);
}

Process *process_start(char *const *arguments, hone_error *error)
{
    int ends[2] = {-1, -1};
    Process *process = g_new0(Process, 1);
    process->received = g_string_new("");
    process->log = memfd_create("hone-worker", MFD_CLOEXEC);
    bool connected = process->log >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    int cause = connected ? spawn(process, arguments, ends[1]) : errno;
    process->channel = ends[0];
    close(ends[1]);
    if (cause == 0)
        return process;
    process_free(process);
    refuse(error, "cannot start the worker %s: %s", arguments[0], g_strerror(cause));
    return NULL;
}

static void describe_end(const Process *process, int status, hone_error *cause)
{
    char tail[300] = "";
    off_t size = lseek(process->log, 0, SEEK_END), room = sizeof tail - 1;
    bool printed = pread(process->log, tail, room, MAX(0, size - room)) > 0;
    const char *words = g_strstrip(g_strdelimit(tail, "\n", ' '));
    if (WIFSIGNALED(status))
        refuse(cause, "the worker died (%s)%s%s", g_strsignal(WTERMSIG(status)), printed ? ": " : "", words);
    else
        refuse(cause, "the worker exited with status %d%s%s", WEXITSTATUS(status), printed ? ": " : "",
               words);
}

void process_stop(Process *process, hone_error *cause)
{
    if (!process)
        return;
    kill(-process->id, SIGKILL);
    int status = 0;
    while (waitpid(process->id, &status, 0) < 0 && errno == EINTR)
        continue;
    describe_end(process, status, cause);
    process_free(process);
}

/* A worker that has died cannot be written to, which process_receive then finds out. */
void process_send(Process *process, const json_t *message)
{
    g_autofree char *text = json_dumps(message, JSON_COMPACT);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    for (size_t sent = 0, length = strlen(line); sent < length;) {
        ssize_t count = send(process->channel, line + sent, length - sent, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return;
        sent += MAX(count, 0);
    }
}

ProcessState process_receive(Process *process, double seconds, json_t **message)
{
    GString *received = process->received;
    const char *end;
    while (!(end = memchr(received->str, '\n', received->len))) {
        struct pollfd channel = {process->channel, POLLIN};
        if (poll(&channel, 1, (int)ceil(1000 * seconds)) <= 0)
            return PROCESS_SILENT;
        char bytes[1 << 14];
        ssize_t count = read(process->channel, bytes, sizeof bytes);
        if (count <= 0)
            return PROCESS_ENDED;
        g_string_append_len(received, bytes, count);
    }
    *message = json_loadb(received->str, end - received->str, 0, NULL);
    g_string_erase(received, 0, end + 1 - received->str);
    return *message ? PROCESS_REPLIED : PROCESS_ENDED;
}
