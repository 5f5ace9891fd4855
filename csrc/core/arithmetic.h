/* Integer arithmetic that never overflows unnoticed. */
#ifndef TFP_CORE_ARITHMETIC_H
#define TFP_CORE_ARITHMETIC_H

#include <stdbool.h>
#include <stdint.h>

#include "core/compiler.h"

/* False if the result does not fit. */
static inline bool tfp_add_checked(int64_t a, int64_t b, int64_t *sum) {
    *sum = (int64_t)((uint64_t)a + (uint64_t)b);
    return ((a ^ *sum) & (b ^ *sum)) >= 0;
}

/* A signed 128-bit total: high * 2^64 + low. */
typedef struct {
    uint64_t low;
    int64_t high;
} tfp_sum;

static inline void tfp_sum_merge(tfp_sum *sum, tfp_sum other) {
    sum->low += other.low;
    sum->high += other.high + (sum->low < other.low);
}

static inline void tfp_sum_subtract(tfp_sum *sum, tfp_sum other) {
    sum->high -= other.high + (sum->low < other.low);
    sum->low -= other.low;
}

static inline tfp_sum tfp_sum_of(int64_t value) {
    return (tfp_sum){(uint64_t)value, -(int64_t)(value < 0)};
}

static inline void tfp_sum_add(tfp_sum *sum, int64_t value) {
    tfp_sum_merge(sum, (tfp_sum){(uint64_t)value, 0});
    if (TFP_UNLIKELY(value < 0)) {
        sum->high--;
    }
}

#endif
