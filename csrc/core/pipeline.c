#include "core/pipeline.h"

#include "core/memory.h"
#include "core/thread.h"

/* Starting a thread costs about as much as scanning a quarter of this. */
enum {
    BYTES_PER_WORKER = 512 << 10
};

typedef struct {
    tfp_task task;
    bool is_ready;
    tfp_error error;
} product;

typedef struct {
    const tfp_pipeline *pipeline;
    const tfp_control *control;
    size_t slot_count;

    tfp_mutex mutex; /* guards all below */
    tfp_condition slot_freed;
    bool *slot_is_taken;
    product *products; /* a ring: each unconsumed task holds a slot, so they cannot collide */
    size_t next_to_produce, next_to_consume;
    bool is_consuming;
    tfp_error error;
} shared_state;

typedef struct {
    shared_state *shared;
    size_t index;
    tfp_thread thread;
} worker;

size_t tfp_workers_for(const tfp_control *control, uint64_t bytes) {
    return (size_t)TFP_MIN(control->threads, 1 + bytes / BYTES_PER_WORKER);
}

static void record_failure(shared_state *shared, const tfp_error *error) {
    /* A stop outranks the rest, because its owner has an exception pending. */
    if (shared->error.status == TFP_OK || error->status == TFP_STOPPED) {
        shared->error = *error;
    }
    tfp_condition_wake_all(&shared->slot_freed);
}

/* Takes the worker's lowest free slot, which is the likeliest to be in its cache. */
static bool claim_task(shared_state *shared, size_t worker_index, tfp_task *task) {
    size_t first_slot = worker_index * TFP_SLOTS_PER_WORKER;
    while (shared->error.status == TFP_OK &&
           shared->next_to_produce < shared->pipeline->task_count) {
        for (size_t slot = first_slot; slot < first_slot + TFP_SLOTS_PER_WORKER; slot++) {
            if (!shared->slot_is_taken[slot]) {
                shared->slot_is_taken[slot] = true;
                *task = (tfp_task){shared->next_to_produce++, worker_index, slot};
                return true;
            }
        }
        tfp_condition_wait(&shared->slot_freed, &shared->mutex);
    }
    return false;
}

static void consume_what_is_ready(shared_state *shared) {
    const tfp_pipeline *pipeline = shared->pipeline;
    while (!shared->is_consuming && shared->error.status == TFP_OK) {
        product *next = &shared->products[shared->next_to_consume % shared->slot_count];
        if (!next->is_ready) {
            return;
        }
        if (next->error.status == TFP_OK && pipeline->consume != NULL) {
            shared->is_consuming = true;
            tfp_mutex_unlock(&shared->mutex);
            pipeline->consume(pipeline->context, next->task, &next->error);
            tfp_mutex_lock(&shared->mutex);
            shared->is_consuming = false;
        }
        if (next->error.status != TFP_OK) {
            record_failure(shared, &next->error);
        }
        next->is_ready = false;
        shared->slot_is_taken[next->task.slot] = false;
        shared->next_to_consume++;
        tfp_condition_wake_all(&shared->slot_freed);
    }
}

static void work(void *argument) {
    const worker *self = argument;
    shared_state *shared = self->shared;
    const tfp_pipeline *pipeline = shared->pipeline;
    product made = {.is_ready = true};

    tfp_mutex_lock(&shared->mutex);
    while (claim_task(shared, self->index, &made.task)) {
        tfp_mutex_unlock(&shared->mutex);
        made.error.status = TFP_OK;
        pipeline->produce(pipeline->context, made.task, &made.error);
        tfp_error stop;
        bool goes_on = self->index != 0 ||
                       tfp_poll(shared->control, made.task.index, pipeline->task_count, &stop);
        tfp_mutex_lock(&shared->mutex);
        if (!goes_on) {
            record_failure(shared, &stop);
        }
        shared->products[made.task.index % shared->slot_count] = made;
        consume_what_is_ready(shared);
    }
    tfp_mutex_unlock(&shared->mutex);
}

/* The caller is worker 0. If the system refuses a thread, fewer workers do the job. */
static void run_workers(shared_state *shared, worker *workers) {
    size_t wanted = TFP_MIN(shared->pipeline->workers, shared->pipeline->task_count);
    size_t started = 1;
    for (; started < wanted; started++) {
        workers[started] = (worker){shared, started, {.run = work, .argument = &workers[started]}};
        if (!tfp_thread_start(&workers[started].thread)) {
            break;
        }
    }
    workers[0] = (worker){.shared = shared};
    work(&workers[0]);
    for (size_t i = 1; i < started; i++) {
        tfp_thread_join(&workers[i].thread);
    }
}

bool tfp_pipeline_run(const tfp_pipeline *pipeline, const tfp_control *control, tfp_error *error) {
    size_t slot_count = pipeline->workers * TFP_SLOTS_PER_WORKER;
    shared_state shared = {
        .pipeline = pipeline,
        .control = control,
        .slot_count = slot_count,
        .slot_is_taken = tfp_alloc_zeroed(slot_count, sizeof(bool)),
        .products = tfp_alloc_zeroed(slot_count, sizeof(product)),
    };
    worker *workers = tfp_alloc(pipeline->workers, sizeof *workers);
    if (shared.slot_is_taken && shared.products && workers) {
        tfp_mutex_init(&shared.mutex);
        tfp_condition_init(&shared.slot_freed);
        run_workers(&shared, workers);
        tfp_condition_destroy(&shared.slot_freed);
        tfp_mutex_destroy(&shared.mutex);
    } else {
        tfp_fail_memory(&shared.error);
    }
    tfp_free(workers);
    tfp_free(shared.products);
    tfp_free(shared.slot_is_taken);
    if (shared.error.status != TFP_OK) {
        *error = shared.error;
    }
    return shared.error.status == TFP_OK;
}
