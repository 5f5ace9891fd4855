/* How the core fails: a function returns false and fills in the caller's tfp_error. */
#ifndef TFP_CORE_ERROR_H
#define TFP_CORE_ERROR_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    TFP_OK,
    TFP_NO_MEMORY,
    TFP_OS_ERROR,
    TFP_BAD_DATA,
    TFP_STOPPED, /* by a callback, whose owner knows why */
} tfp_status;

#define TFP_NO_OFFSET UINT64_MAX

typedef struct {
    tfp_status status;
    int os_error;       /* an errno value, for TFP_OS_ERROR */
    uint64_t offset;    /* in the file, for TFP_BAD_DATA */
    const char *reason; /* static text, for TFP_BAD_DATA */
    bool is_refusal;    /* the data may be intact, but we do not read its like */
} tfp_error;

/* These return false, so that failing is one statement. */

static inline bool tfp_fail_memory(tfp_error *error) {
    *error = (tfp_error){.status = TFP_NO_MEMORY};
    return false;
}

static inline bool tfp_fail_os(tfp_error *error, int os_error) {
    *error = (tfp_error){.status = TFP_OS_ERROR, .os_error = os_error};
    return false;
}

static inline bool tfp_fail_data(tfp_error *error, uint64_t offset, const char *reason) {
    *error = (tfp_error){.status = TFP_BAD_DATA, .offset = offset, .reason = reason};
    return false;
}

static inline bool tfp_refuse(tfp_error *error, uint64_t offset, const char *reason) {
    tfp_fail_data(error, offset, reason);
    error->is_refusal = true;
    return false;
}

static inline bool tfp_fail_stopped(tfp_error *error) {
    *error = (tfp_error){.status = TFP_STOPPED};
    return false;
}

#endif
