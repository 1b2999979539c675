/* Threads, locks and forks on POSIX systems. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "runtime/base/memory.h"
#include "runtime/base/platform.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif

struct tn_thread {
    pthread_t handle;
    void (*body)(void *);
    void *argument;
};

struct tn_monitor {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
};

static int limit_by_quota(int cpus, long quota, long period) {
    long allowed = quota > 0 && period > 0 ? (quota + period - 1) / period : cpus;
    return allowed < cpus ? (int)allowed : cpus;
}

/* The file's first two numbers; 0 for one that is not there, or is "max". */
static void read_cgroup_numbers(const char *tree, const char *group, const char *name,
                                long numbers[2]) {
    char path[TN_PATH_BYTES + 64], text[64], *rest = text;
    (void)snprintf(path, sizeof path, "/sys/fs/cgroup%s%s/%s", tree, group, name);
    if (!tn_file_read_text(path, text, sizeof text))
        *text = '\0';
    for (int i = 0; i < 2; i++)
        numbers[i] = strtol(rest, &rest, 10);
}

/* The group or any ancestor may hold the quota. A container may see its own group as the root. */
static int limit_by_group(int cpus, char *group, bool version_2) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        long quota[2], period[2];
        *end = '\0';
        if (version_2) {
            read_cgroup_numbers("", group, "cpu.max", quota);
            cpus = limit_by_quota(cpus, quota[0], quota[1]);
        } else {
            read_cgroup_numbers("/cpu", group, "cpu.cfs_quota_us", quota);
            read_cgroup_numbers("/cpu", group, "cpu.cfs_period_us", period);
            cpus = limit_by_quota(cpus, quota[0], period[0]);
        }
    }
    return cpus;
}

/* A line is "ID:CONTROLLERS:GROUP", and version 2's names no controller. */
static int limit_by_cgroups(int cpus) {
    char lines[TN_PATH_BYTES], *rest = lines;
    if (!tn_file_read_text("/proc/self/cgroup", lines, sizeof lines))
        return cpus;
    for (char *group; (group = strsep(&rest, "\n"));) {
        (void)strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        for (const char *name; group && (name = strsep(&controllers, ","));)
            if (!*name || strcmp(name, "cpu") == 0)
                cpus = limit_by_group(cpus, group, !*name);
    }
    return cpus;
}

static int count_allowed_cpus(void) {
#ifdef _OPENMP
    /* Under OMP_PROC_BIND or OMP_PLACES, OpenMP has pinned this thread and remembers the mask. */
    if (omp_get_proc_bind() != omp_proc_bind_false)
        return omp_get_num_procs();
#endif
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int tn_usable_cpu_count(void) {
    int cpus = limit_by_cgroups(count_allowed_cpus());
    return cpus > 0 ? cpus : 1;
}

long tn_process_id(void) {
    return getpid();
}

void tn_before_fork(void (*prepare)(void)) {
    (void)pthread_atfork(prepare, NULL, NULL);
}

static pthread_mutex_t global_mutex = PTHREAD_MUTEX_INITIALIZER;
/* Nesting is counted here because a recursive mutex does not know its owner after a fork. */
static _Thread_local int global_depth;

static void hold_global_lock_across_forks(void) {
    (void)pthread_atfork(tn_global_lock, tn_global_unlock, tn_global_unlock);
}

void tn_global_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_global_lock_across_forks);
    if (global_depth++ == 0)
        pthread_mutex_lock(&global_mutex);
}

void tn_global_unlock(void) {
    if (--global_depth == 0)
        pthread_mutex_unlock(&global_mutex);
}

static void *run_thread(void *argument) {
    tn_thread *thread = argument;
    thread->body(thread->argument);
    return NULL;
}

tenon_status tn_thread_start(void (*body)(void *), void *argument, tn_thread **thread) {
    tn_thread *started = tn_alloc(sizeof *started);
    TN_TRY_ALLOC(started);
    started->body = body;
    started->argument = argument;
    /* The host's signals belong to the host's threads. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(&started->handle, NULL, run_thread, started);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error) {
        tn_free(started);
        return tn_fail(TENON_RUNTIME_ERROR, "cannot start a thread: %s", strerror(error));
    }
    *thread = started;
    return TENON_OK;
}

void tn_thread_join(tn_thread *thread) {
    pthread_join(thread->handle, NULL);
    tn_free(thread);
}

tenon_status tn_monitor_create(tn_monitor **monitor) {
    TN_TRY_ALLOC(*monitor = tn_alloc(sizeof **monitor));
    **monitor = (tn_monitor){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return TENON_OK;
}

void tn_monitor_free(tn_monitor *monitor) {
    pthread_cond_destroy(&monitor->condition);
    pthread_mutex_destroy(&monitor->mutex);
    tn_free(monitor);
}

void tn_monitor_enter(tn_monitor *monitor) {
    pthread_mutex_lock(&monitor->mutex);
}

void tn_monitor_leave(tn_monitor *monitor) {
    pthread_mutex_unlock(&monitor->mutex);
}

void tn_monitor_wait(tn_monitor *monitor) {
    pthread_cond_wait(&monitor->condition, &monitor->mutex);
}

void tn_monitor_wait_for(tn_monitor *monitor, int milliseconds) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    int64_t nanoseconds = end.tv_nsec + milliseconds * INT64_C(1000000);
    end.tv_sec += (time_t)(nanoseconds / 1000000000);
    end.tv_nsec = (long)(nanoseconds % 1000000000);
    pthread_cond_timedwait(&monitor->condition, &monitor->mutex, &end);
}

void tn_monitor_wake_all(tn_monitor *monitor) {
    pthread_cond_broadcast(&monitor->condition);
}
