/* TensorFlow's data types: how each is stored, and which of its bit patterns are not finite. */
#ifndef TFP_CORE_DEBUG_DTYPE_H
#define TFP_CORE_DEBUG_DTYPE_H

#include <stdint.h>

enum {
    TFP_DT_INVALID = 0,
    TFP_DT_FLOAT = 1,
    TFP_DT_DOUBLE = 2,
    TFP_DT_BFLOAT16 = 14,
};

/* The fields of TensorProto that hold typed values. */
typedef enum {
    TFP_NO_VAL = 0,
    TFP_FLOAT_VAL = 5,
    TFP_DOUBLE_VAL = 6,
    TFP_INT_VAL = 7,
    TFP_STRING_VAL = 8,
    TFP_SCOMPLEX_VAL = 9,
    TFP_INT64_VAL = 10,
    TFP_BOOL_VAL = 11,
    TFP_DCOMPLEX_VAL = 12,
    TFP_HALF_VAL = 13,
    TFP_UINT32_VAL = 16,
    TFP_UINT64_VAL = 17,
    TFP_FLOAT8_VAL = 18,
} tfp_value_field;

typedef enum {
    TFP_OPAQUE,
    TFP_STRING,
    TFP_SIGNED,
    TFP_UNSIGNED,
    TFP_REAL,
    TFP_REAL_UNSIGNED_ZERO, /* the pattern of -0 is the only NaN, and there is no infinity */
    TFP_COMPLEX,
} tfp_dtype_kind;

typedef struct {
    const char *name; /* TensorFlow's, as in tf.float32 */
    tfp_dtype_kind kind;
    tfp_value_field field;
    uint8_t size; /* of an element, in bytes */
    uint8_t bits; /* that count in an element, or in each half of a complex one */
    /* Floating point: the greatest finite magnitude and the greatest that is not a NaN. */
    uint64_t largest, infinity;
} tfp_dtype;

/* NULL for DT_INVALID and for a number that is not known. A reference type gives its base. */
const tfp_dtype *tfp_dtype_of(int64_t number);

#endif
