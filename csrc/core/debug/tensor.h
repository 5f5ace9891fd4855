/* Reading a serialized TensorProto. Nothing here costs more than the bytes given, whatever shape
 * they declare. Errors carry no offset. */
#ifndef TFP_CORE_DEBUG_TENSOR_H
#define TFP_CORE_DEBUG_TENSOR_H

#include "core/debug/dtype.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/wire.h"

enum {
    TFP_MAX_RANK = 254, /* as in TensorFlow */
};

/* Borrows the message's bytes. */
typedef struct {
    tfp_bytes message;
    tfp_bytes content;
    int32_t dtype;
    int32_t rank;
    int64_t size; /* in elements */
    int64_t dims[TFP_MAX_RANK];
} tfp_tensor;

typedef TFP_VECTOR(uint8_t) tfp_byte_vector;
typedef TFP_VECTOR(tfp_bytes) tfp_string_vector;

TFP_MUST_CHECK bool tfp_tensor_parse(tfp_bytes message, tfp_tensor *tensor, tfp_error *error);

/* The next two give the elements that are stored, which may be fewer than `size`. The last one
 * then stands for the rest, and if there is none they are all zero or empty. */

/* For a numeric dtype: raw, unaligned elements, in the message or else in `scratch`. */
TFP_MUST_CHECK bool tfp_tensor_numbers(const tfp_tensor *tensor, tfp_byte_vector *scratch,
                                       tfp_bytes *elements, tfp_error *error);

/* For DT_STRING: appends them to `strings`. */
TFP_MUST_CHECK bool tfp_tensor_strings(const tfp_tensor *tensor, tfp_string_vector *strings,
                                       tfp_error *error);

#endif
