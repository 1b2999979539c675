/* The parent never starts the driver or a thread, so a plain fork gives a clean process. Unlike a
 * new program, that also stays inside an emulator or a debugger. */
#include "tools/common/apart.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FINISHED = -1, LARGEST_MESSAGE = 1 << 24, DEFAULT_SECONDS = 30, MOST_SECONDS = 86400 };

struct channel {
    int pipe;
    int seconds; /* of silence that the parent puts up with */
    bool silent;
};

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

void name_host(char *name, size_t capacity) {
    memset(name, 0, capacity);
    if (gethostname(name, capacity - 1) != 0 && !*name)
        snprintf(name, capacity, "unknown");
}

static void write_all(int file, const char *data, size_t size) {
    while (size > 0) {
        ssize_t written = write(file, data, size);
        if (written < 0 && errno != EINTR)
            _exit(EXIT_FAILURE);
        data += written > 0 ? written : 0;
        size -= written > 0 ? (size_t)written : 0;
    }
}

void send_message(channel *parent, int kind, const void *data, size_t size) {
    header head = {kind, (int)size};
    write_all(parent->pipe, (const char *)&head, sizeof head);
    write_all(parent->pipe, data, size);
}

static void be_child(const apart_task *task, channel *parent) {
    char count[16];
    dup2(STDERR_FILENO, STDOUT_FILENO);
    snprintf(count, sizeof count, "%d", task->cpu_devices);
    if (task->cpu_devices)
        setenv("TENON_CPU_DEVICES", count, 1);
    task->work(task->job, parent);
    fflush(stdout);
    send_message(parent, FINISHED, NULL, 0);
    if (task->joins_ranks)
        exit(EXIT_SUCCESS);
    _exit(EXIT_SUCCESS);
}

static bool read_all(channel *child, char *data, size_t size) {
    while (size > 0) {
        struct pollfd waiting = {.fd = child->pipe, .events = POLLIN};
        int ready = poll(&waiting, 1, child->seconds * 1000);
        child->silent = ready == 0;
        ssize_t got = ready > 0 ? read(child->pipe, data, size) : ready;
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        data += got > 0 ? got : 0;
        size -= got > 0 ? (size_t)got : 0;
    }
    return true;
}

/* Whether the child said that it had finished. */
static bool listen_to(channel *child, const apart_task *task) {
    header head;
    while (read_all(child, (char *)&head, sizeof head) && head.size >= 0 &&
           head.size < LARGEST_MESSAGE) {
        if (head.kind == FINISHED)
            return true;
        char *data = calloc((size_t)head.size + 1, 1);
        bool whole = data && read_all(child, data, (size_t)head.size);
        if (whole)
            task->receive(task->user, head.kind, data, (size_t)head.size);
        free(data);
        if (!whole)
            break;
    }
    return false;
}

/* A process stuck inside the kernel's driver outlives even SIGKILL, so the wait is bounded. */
static int end_child(pid_t child, bool at_once) {
    enum { PATIENCE_MS = 3000 };
    int status = 0;
    for (int waited = 0; waited < PATIENCE_MS && waitpid(child, &status, WNOHANG) == 0; waited++) {
        if (waited == (at_once ? 0 : PATIENCE_MS - 100))
            kill(child, SIGKILL);
        poll(NULL, 0, 1);
    }
    return status;
}

const char *run_apart(const apart_task *task) {
    static char fate[128];
    int ends[2] = {-1, -1};
    fflush(NULL);
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    int cause = errno;
    if (child == 0) {
        close(ends[0]);
        be_child(task, &(channel){.pipe = ends[1]});
    }
    close(ends[1]);
    channel from_child = {ends[0], .seconds = silence_limit() * (task->joins_ranks ? 5 : 1)};
    bool finished = child > 0 && listen_to(&from_child, task);
    int status = child > 0 ? end_child(child, from_child.silent) : 0;
    close(ends[0]);
    if (child < 0)
        snprintf(fate, sizeof fate, "could not be started (%s)", strerror(cause));
    else if (from_child.silent)
        snprintf(fate, sizeof fate, "gave no answer in %d s (TENON_CHECK_TIMEOUT)",
                 from_child.seconds);
    else if (WIFSIGNALED(status))
        snprintf(fate, sizeof fate, "crashed (%s)", strsignal(WTERMSIG(status)));
    else
        snprintf(fate, sizeof fate, "ended early, with status %d", WEXITSTATUS(status));
    return finished ? NULL : fate;
}
