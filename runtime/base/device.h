/* The names of devices. */
#ifndef TENON_RUNTIME_BASE_DEVICE_H
#define TENON_RUNTIME_BASE_DEVICE_H

#include "runtime/base/error.h"

#include <stdbool.h>

typedef enum tn_device_kind { TN_NO_DEVICE, TN_CPU, TN_GPU } tn_device_kind;

/* As a GPU's index: the first usable one. */
enum { TN_ANY_INDEX = -1 };

typedef struct tn_device {
    tn_device_kind kind;
    int index;
} tn_device;

#define TN_HOST ((tn_device){TN_CPU, 0})

static inline bool tn_same_device(tn_device a, tn_device b) {
    return a.kind == b.kind && a.index == b.index;
}

tenon_status tn_device_parse(const char *text, tn_device *device);

/* `tn_device_name(d).text` is like "/gpu:1" until the statement ends. */
typedef struct tn_device_text {
    char text[20];
} tn_device_text;
tn_device_text tn_device_name(tn_device device);

/* How many /cpu:N there are, from TENON_CPU_DEVICES. */
enum { TN_MAX_CPU_DEVICES = 64 };
tenon_status tn_cpu_device_count(int *count);

/* Reads a variable that holds a whole number from 1 to `most`; leaves `value` if it is unset. */
tenon_status tn_count_from_environment(const char *variable, int most, int *value);

#endif
