/* See parallel.h. */
#include "codegen/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    void (*body)(Arena *arena, void *data, int job);
    void *data;
    int count;
    atomic_int next;
    atomic_bool failed;
    hone_error error; /* the first */
} Queue;

static void run_next(Arena *arena, void *data)
{
    Queue *queue = data;
    int job = atomic_fetch_add(&queue->next, 1);
    if (job < queue->count)
        queue->body(arena, queue->data, job);
}

static void *work(void *data)
{
    Queue *queue = data;
    while (!atomic_load(&queue->failed) && atomic_load(&queue->next) < queue->count) {
        hone_error error;
        if (!arena_scope(run_next, queue, &error) && !atomic_exchange(&queue->failed, true))
            queue->error = error;
    }
    return NULL;
}

void parallel_run(Arena *arena, int threads, int count, void (*body)(Arena *arena, void *data, int job),
                  void *data)
{
    Queue queue = {body, data, count};
    int wanted = MAX(0, MIN(threads, count) - 1), started = 0;
    pthread_t *others = NEW_ARRAY(arena, pthread_t, wanted);
    while (started < wanted && pthread_create(&others[started], NULL, work, &queue) == 0)
        started++; /* one that cannot be started only costs time */
    work(&queue);
    while (started > 0)
        pthread_join(others[--started], NULL);
    if (atomic_load(&queue.failed))
        fail("%s", queue.error.message);
}
