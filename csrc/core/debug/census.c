#include "core/debug/census.h"

/* Short enough for 16-bit tallies, which lets the compiler count many elements at a time. */
enum {
    RUN_LENGTH = 1024,
};

/* The classes of a dtype, as bounds on its bit patterns. */
typedef struct {
    uint64_t mask;     /* the bits that count */
    uint64_t sign;     /* its bit, or 0 */
    uint64_t largest;  /* finite magnitude */
    uint64_t infinity; /* the greatest magnitude that is no NaN */
} bounds;

/* Counts that overlap, and so need no branch. */
typedef struct {
    int64_t signs, zeros, signed_zeros, non_finite, signed_non_finite, nans, signed_nans;
} tallies;

#define DEFINE_TALLY(name, word)                                                                   \
    static tallies name(const uint8_t *data, size_t count, bounds limits) {                        \
        uint16_t signs = 0, zeros = 0, signed_zeros = 0, non_finite = 0, signed_non_finite = 0,    \
                 nans = 0, signed_nans = 0;                                                        \
        for (size_t i = 0; i < count; i++) {                                                       \
            word bits;                                                                             \
            memcpy(&bits, data + i * sizeof bits, sizeof bits);                                    \
            word magnitude = bits & (word)(limits.mask & ~limits.sign);                            \
            uint16_t sign = (bits & (word)limits.sign) != 0;                                       \
            signs += sign;                                                                         \
            zeros += magnitude == 0;                                                               \
            signed_zeros += sign & (magnitude == 0);                                               \
            non_finite += magnitude > (word)limits.largest;                                        \
            signed_non_finite += sign & (magnitude > (word)limits.largest);                        \
            nans += magnitude > (word)limits.infinity;                                             \
            signed_nans += sign & (magnitude > (word)limits.infinity);                             \
        }                                                                                          \
        return (tallies){signs, zeros,      signed_zeros, non_finite, signed_non_finite,           \
                         nans,  signed_nans};                                                      \
    }

DEFINE_TALLY(tally_8, uint8_t)
DEFINE_TALLY(tally_16, uint16_t)
DEFINE_TALLY(tally_32, uint32_t)
DEFINE_TALLY(tally_64, uint64_t)

static bounds bounds_of(const tfp_dtype *dtype) {
    uint64_t top = UINT64_C(1) << (dtype->bits - 1);
    bounds limits = {top | (top - 1), top, dtype->largest, dtype->infinity};
    if (dtype->kind == TFP_SIGNED || dtype->kind == TFP_UNSIGNED) {
        limits.sign = dtype->kind == TFP_SIGNED ? top : 0;
        limits.largest = limits.infinity = limits.mask;
    }
    return limits;
}

static size_t part_size(const tfp_dtype *dtype) {
    return (dtype->bits + 7U) / 8;
}

static tallies tally(const tfp_dtype *dtype, const uint8_t *data, size_t count) {
    bounds limits = bounds_of(dtype);
    switch (part_size(dtype)) {
    case 1:
        return tally_8(data, count, limits);
    case 2:
        return tally_16(data, count, limits);
    case 4:
        return tally_32(data, count, limits);
    default:
        return tally_64(data, count, limits);
    }
}

/* Adds `count` real numbers, `times` over. */
static void add_reals(tfp_census *census, const tfp_dtype *dtype, const uint8_t *data, size_t count,
                      int64_t times) {
    tallies run = tally(dtype, data, count);
    int64_t neg_inf = run.signed_non_finite - run.signed_nans;
    int64_t negative = run.signs - run.signed_zeros - run.signed_non_finite;
    census->neg_inf += times * neg_inf;
    census->pos_inf += times * (run.non_finite - run.nans - neg_inf);
    census->nan += times * run.nans;
    census->negative += times * negative;
    census->zero += times * (run.zeros - run.signed_zeros);
    census->positive += times * ((int64_t)count - run.zeros - run.non_finite - negative);

    /* The sign bit alone is the least integer, a NaN or -0. */
    int64_t *sign_alone = dtype->kind == TFP_SIGNED               ? &census->negative
                          : dtype->kind == TFP_REAL_UNSIGNED_ZERO ? &census->nan
                                                                  : &census->zero;
    *sign_alone += times * run.signed_zeros;
}

/* A complex element is classed as its part of greater magnitude is. */
static void add_run(tfp_census *census, const tfp_dtype *dtype, const uint8_t *data, size_t count,
                    int64_t times) {
    if (dtype->kind != TFP_COMPLEX) {
        add_reals(census, dtype, data, count, times);
        return;
    }
    uint8_t parts[RUN_LENGTH * sizeof(double)];
    size_t size = part_size(dtype);
    uint64_t magnitude = ~bounds_of(dtype).sign;
    for (size_t i = 0; i < count; i++, data += 2 * size) {
        uint64_t real = 0, imaginary = 0;
        memcpy(&real, data, size);
        memcpy(&imaginary, data + size, size);
        memcpy(parts + i * size, (imaginary & magnitude) > (real & magnitude) ? &imaginary : &real,
               size);
    }
    add_reals(census, dtype, parts, count, times);
}

tfp_census tfp_take_census(const tfp_dtype *dtype, tfp_bytes stored, int64_t size) {
    size_t count = stored.size / dtype->size;
    if (count == 0) {
        return (tfp_census){.zero = size};
    }
    tfp_census census = {0};
    for (size_t done = 0; done < count; done += RUN_LENGTH) {
        size_t length = TFP_MIN(count - done, (size_t)RUN_LENGTH);
        add_run(&census, dtype, stored.data + done * dtype->size, length, 1);
    }
    add_run(&census, dtype, stored.data + stored.size - dtype->size, 1, size - (int64_t)count);
    return census;
}
