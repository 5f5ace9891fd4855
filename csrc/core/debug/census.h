/* Counting a tensor's elements by sign and finiteness, from their bit patterns. */
#ifndef TFP_CORE_DEBUG_CENSUS_H
#define TFP_CORE_DEBUG_CENSUS_H

#include "core/debug/dtype.h"
#include "core/wire.h"

/* Each element is in exactly one count. A complex one is a NaN if either part is, else infinite if
 * either part is, and takes its sign from the part that decided. */
typedef struct {
    int64_t neg_inf, pos_inf, nan, negative, zero, positive;
} tfp_census;

/* `stored` is what tfp_tensor_numbers gave for a tensor of `size` elements. */
tfp_census tfp_take_census(const tfp_dtype *dtype, tfp_bytes stored, int64_t size);

#endif
