/* This process's GPUs: the probe's facts, gathered once, and the plugin that serves them. */
#ifndef TENON_API_GPUS_H
#define TENON_API_GPUS_H

#include "diagnosis/diagnose.h"
#include "runtime/backend/registry.h"

/* For tn_backends. */
tenon_status tn_open_gpu(int index, tn_gpu *gpu);
void tn_list_gpus(tn_text *text);

/* Diagnoses this process. Hold the global lock until `diagnosis` is freed, which is also due after
 * a failure. */
tenon_status tn_diagnose_process(tn_device wanted, tn_diagnosis *diagnosis);

#endif
