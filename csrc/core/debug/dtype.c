#include "core/debug/dtype.h"

#include <stddef.h>

#include "core/compiler.h"

enum {
    REFERENCE_OFFSET = 100,
};

#define INFINITY_AT(pattern) (pattern) - 1, (pattern)
#define NO_INFINITY(largest) (largest), (largest)

static const tfp_dtype dtypes[] = {
    [1] = {"float32", TFP_REAL, TFP_FLOAT_VAL, 4, 32, INFINITY_AT(0x7f800000)},
    [2] = {"float64", TFP_REAL, TFP_DOUBLE_VAL, 8, 64, INFINITY_AT(0x7ff0000000000000)},
    [3] = {"int32", TFP_SIGNED, TFP_INT_VAL, 4, 32},
    [4] = {"uint8", TFP_UNSIGNED, TFP_INT_VAL, 1, 8},
    [5] = {"int16", TFP_SIGNED, TFP_INT_VAL, 2, 16},
    [6] = {"int8", TFP_SIGNED, TFP_INT_VAL, 1, 8},
    [7] = {"string", TFP_STRING, TFP_STRING_VAL},
    [8] = {"complex64", TFP_COMPLEX, TFP_SCOMPLEX_VAL, 8, 32, INFINITY_AT(0x7f800000)},
    [9] = {"int64", TFP_SIGNED, TFP_INT64_VAL, 8, 64},
    [10] = {"bool", TFP_UNSIGNED, TFP_BOOL_VAL, 1, 8},
    [11] = {"qint8", TFP_SIGNED, TFP_INT_VAL, 1, 8},
    [12] = {"quint8", TFP_UNSIGNED, TFP_INT_VAL, 1, 8},
    [13] = {"qint32", TFP_SIGNED, TFP_INT_VAL, 4, 32},
    [14] = {"bfloat16", TFP_REAL, TFP_HALF_VAL, 2, 16, INFINITY_AT(0x7f80)},
    [15] = {"qint16", TFP_SIGNED, TFP_INT_VAL, 2, 16},
    [16] = {"quint16", TFP_UNSIGNED, TFP_INT_VAL, 2, 16},
    [17] = {"uint16", TFP_UNSIGNED, TFP_INT_VAL, 2, 16},
    [18] = {"complex128", TFP_COMPLEX, TFP_DCOMPLEX_VAL, 16, 64, INFINITY_AT(0x7ff0000000000000)},
    [19] = {"float16", TFP_REAL, TFP_HALF_VAL, 2, 16, INFINITY_AT(0x7c00)},
    [20] = {"resource", TFP_OPAQUE},
    [21] = {"variant", TFP_OPAQUE},
    [22] = {"uint32", TFP_UNSIGNED, TFP_UINT32_VAL, 4, 32},
    [23] = {"uint64", TFP_UNSIGNED, TFP_UINT64_VAL, 8, 64},
    [24] = {"float8_e5m2", TFP_REAL, TFP_FLOAT8_VAL, 1, 8, INFINITY_AT(0x7c)},
    [25] = {"float8_e4m3fn", TFP_REAL, TFP_FLOAT8_VAL, 1, 8, NO_INFINITY(0x7e)},
    [26] = {"float8_e4m3fnuz", TFP_REAL_UNSIGNED_ZERO, TFP_FLOAT8_VAL, 1, 8, NO_INFINITY(0x7f)},
    [27] = {"float8_e4m3b11fnuz", TFP_REAL_UNSIGNED_ZERO, TFP_FLOAT8_VAL, 1, 8, NO_INFINITY(0x7f)},
    [28] = {"float8_e5m2fnuz", TFP_REAL_UNSIGNED_ZERO, TFP_FLOAT8_VAL, 1, 8, NO_INFINITY(0x7f)},
    [29] = {"int4", TFP_SIGNED, TFP_INT_VAL, 1, 4},
    [30] = {"uint4", TFP_UNSIGNED, TFP_INT_VAL, 1, 4},
    [31] = {"int2", TFP_SIGNED, TFP_INT_VAL, 1, 2},
    [32] = {"uint2", TFP_UNSIGNED, TFP_INT_VAL, 1, 2},
    [33] = {"float4_e2m1fn", TFP_REAL, TFP_FLOAT8_VAL, 1, 4, NO_INFINITY(0x7)},
};

const tfp_dtype *tfp_dtype_of(int64_t number) {
    if (number > REFERENCE_OFFSET) {
        number -= REFERENCE_OFFSET;
    }
    return number > 0 && number < (int64_t)TFP_COUNT_OF(dtypes) ? &dtypes[number] : NULL;
}
