#include "quant/parallel.h"

#include <stdatomic.h>

typedef struct task_queue {
    atomic_size_t next;
    size_t count;
    void (*task)(void *context, size_t index);
    void *context;
} task_queue;

static void take_tasks(void *context, size_t thread)
{
    (void)thread;
    task_queue *queue = context;
    for (size_t index = queue->next++; index < queue->count; index = queue->next++)
        queue->task(queue->context, index);
}

void parallel_for(qrt_team *team, size_t count, void (*task)(void *context, size_t index),
                  void *context)
{
    task_queue queue = {.count = count, .task = task, .context = context};
    if (count > 1)
        team->enter(team, take_tasks, &queue);
    else
        take_tasks(&queue, 0);
}
