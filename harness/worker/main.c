/* hone-worker: builds, checks and times candidates for libhone_tune, which starts and kills it.
 *
 * It greets its parent once the model is loaded, and then answers each line of JSON with another. A
 * failure is the reply {"error": message}. */
#include "measure/process.h"
#include "worker/serve.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static void reply(FILE *channel, json_t *answer, const hone_error *error)
{
    json_auto_t *message = answer ? answer : json_pack("{s:o}", "error", json_text(error->message));
    json_dumpf(message, channel, JSON_COMPACT);
    fputc('\n', channel);
    fflush(channel);
}

int main(int argc, char **argv)
{
    /* Compilers must not inherit the channel, or the parent would not see it close in a crash. */
    if (argc < WORKER_INPUTS || fcntl(WORKER_CHANNEL, F_SETFD, FD_CLOEXEC) != 0) {
        fputs("hone-worker is for libhone_tune to start; use bench.\n", stderr);
        return 2;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    FILE *requests = fdopen(WORKER_CHANNEL, "r"), *replies = fdopen(WORKER_CHANNEL, "w");

    hone_error error = {""};
    Server *server = server_open(argv, &error);
    reply(replies, server ? json_object() : NULL, &error);
    char *line = NULL;
    size_t capacity = 0;
    while (server && getline(&line, &capacity, requests) > 0) {
        json_auto_t *request = json_loads(line, 0, NULL);
        reply(replies, server_answer(server, request, &error), &error);
    }
    _exit(!server); /* the system frees a model and a device faster than we could */
}
