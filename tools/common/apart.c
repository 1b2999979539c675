#include "tools/common/child.h"
#include "tools/common/platform.h"

#include <stdlib.h>

enum { FINISHED = -1, LARGEST_MESSAGE = 1 << 24, DEFAULT_SECONDS = 30, MOST_SECONDS = 86400 };

typedef struct header {
    int kind, size;
} header;

int silence_limit(void) {
    const char *text = getenv("TENON_CHECK_TIMEOUT");
    if (!text || !*text)
        return DEFAULT_SECONDS;
    char *end;
    long seconds = strtol(text, &end, 10);
    return *end || seconds < 1 || seconds > MOST_SECONDS ? 0 : (int)seconds;
}

void send_message(channel *parent, int kind, const void *data, size_t size) {
    header head = {kind, (int)size};
    write_to_parent(parent, (const char *)&head, sizeof head);
    write_to_parent(parent, data, size);
}

void work_as_child(const apart_task *task, channel *parent) {
    char count[16];
    snprintf(count, sizeof count, "%d", task->cpu_devices);
    if (task->cpu_devices)
        write_variable("TENON_CPU_DEVICES", count);
    task->work(task->job, parent);
    fflush(stdout);
    fflush(stderr);
    send_message(parent, FINISHED, NULL, 0);
}

/* Whether the child said that it had finished. */
static bool listen_to(channel *child, const apart_task *task) {
    header head;
    while (read_from_child(child, (char *)&head, sizeof head) && head.size >= 0 &&
           head.size < LARGEST_MESSAGE) {
        if (head.kind == FINISHED)
            return true;
        char *data = calloc((size_t)head.size + 1, 1);
        bool whole = data && read_from_child(child, data, (size_t)head.size);
        if (whole)
            task->receive(task->user, head.kind, data, (size_t)head.size);
        free(data);
        if (!whole)
            break;
    }
    return false;
}

const char *run_apart(const apart_task *task) {
    static char fate[FATE_BYTES];
    channel child = {.seconds = silence_limit() * (task->joins_ranks ? 5 : 1)};
    fflush(NULL);
    const char *obstacle = start_child(task, &child);
    if (obstacle) {
        snprintf(fate, sizeof fate, "could not be started (%s)", obstacle);
        return fate;
    }
    bool finished = listen_to(&child, task);
    end_child(&child, fate);
    if (child.silent)
        snprintf(fate, sizeof fate, "gave no answer in %d s (TENON_CHECK_TIMEOUT)", child.seconds);
    return finished ? NULL : fate;
}
