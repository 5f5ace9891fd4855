/* Runs numbered tasks on several threads, and takes in their results in order.
 *
 * `produce` runs for many tasks at once. `consume` runs for one task at a time, in task order, on
 * whichever worker is free, while the others go on producing. Threads live for one call only, so
 * there is nothing to repair after a fork. Of several failures the earliest task's is reported. */
#ifndef TFP_CORE_PIPELINE_H
#define TFP_CORE_PIPELINE_H

#include "core/compiler.h"
#include "core/control.h"

enum {
    TFP_SLOTS_PER_WORKER = 8
};

typedef struct {
    size_t index;
    /* Names scratch space that is the task's alone during `produce`. Below `workers`. */
    size_t worker;
    /* Names scratch space that is the task's alone until `consume` returns.
     * Below `workers * TFP_SLOTS_PER_WORKER`. */
    size_t slot;
} tfp_task;

typedef bool (*tfp_stage)(void *context, tfp_task task, tfp_error *error);

typedef struct {
    size_t task_count;
    size_t workers;
    tfp_stage produce;
    tfp_stage consume; /* may be NULL */
    void *context;
} tfp_pipeline;

/* How many workers it pays to start for so many bytes of input. At least 1. */
size_t tfp_workers_for(const tfp_control *control, uint64_t bytes);

TFP_MUST_CHECK bool tfp_pipeline_run(const tfp_pipeline *pipeline, const tfp_control *control,
                                     tfp_error *error);

#endif
