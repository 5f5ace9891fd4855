/* How a caller governs a long call: its threads, its progress, and whether it goes on. */
#ifndef TFP_CORE_CONTROL_H
#define TFP_CORE_CONTROL_H

#include <stddef.h>

#include "core/error.h"

typedef struct {
    unsigned threads; /* at least 1 */
    /* Called often, and only on the calling thread. False stops the call. May be NULL.
     * `total` is 0 when the amount of work is unknown. */
    bool (*poll)(void *owner, size_t done, size_t total);
    void *owner;
} tfp_control;

static inline bool tfp_poll(const tfp_control *control, size_t done, size_t total,
                            tfp_error *error) {
    return control->poll == NULL || control->poll(control->owner, done, total) ||
           tfp_fail_stopped(error);
}

#endif
