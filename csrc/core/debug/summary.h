/* What a recorded tensor says about the watched one, under the same names in every debug mode. */
#ifndef TFP_CORE_DEBUG_SUMMARY_H
#define TFP_CORE_DEBUG_SUMMARY_H

#include "core/debug/tensor.h"

typedef enum {
    TFP_MODE_CURT_HEALTH = 2,
    TFP_MODE_CONCISE_HEALTH = 3,
    TFP_MODE_FULL_HEALTH = 4,
    TFP_MODE_SHAPE = 5,
    TFP_MODE_FULL_TENSOR = 7,
    TFP_MODE_THREE_SLOTS = 8,
} tfp_debug_mode;

typedef enum {
    TFP_FACT_DTYPE,
    TFP_FACT_RANK,
    TFP_FACT_SIZE,
    TFP_FACT_FINITE, /* 1 if there is no Inf or NaN, else 0 */
    TFP_FACT_NEG_INF,
    TFP_FACT_POS_INF,
    TFP_FACT_NAN,
    TFP_FACT_NEGATIVE,
    TFP_FACT_ZERO,
    TFP_FACT_POSITIVE,
    TFP_FACT_COUNT
} tfp_fact;

enum {
    TFP_UNKNOWN = -1,
};

/* Any number in here may be TFP_UNKNOWN. */
typedef struct {
    int64_t facts[TFP_FACT_COUNT];
    int64_t symbolic_id;
    bool is_placeholder; /* it only keeps the position of an output that was not watched */
    bool has_shape;      /* the first facts[TFP_FACT_RANK] of `tensor.dims` */
    tfp_bytes slots;     /* where the message holds a summary as plain doubles, or empty */
    tfp_tensor tensor;
} tfp_summary;

/* `message` is a TensorProto written in `mode`. */
TFP_MUST_CHECK bool tfp_summarize(tfp_bytes message, int32_t mode, tfp_byte_vector *scratch,
                                  tfp_summary *summary, tfp_error *error);

/* The same from the unaligned doubles of a mode that records a summary. False if they are bad. */
TFP_MUST_CHECK bool tfp_summarize_slots(const uint8_t *slots, int32_t mode, tfp_summary *summary);

#endif
