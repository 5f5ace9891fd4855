/* What every fuzz target defines. tools/fuzz builds and runs them. */
#ifndef TFP_TESTS_FUZZ_TARGET_H
#define TFP_TESTS_FUZZ_TARGET_H

#include "../core/check.h"
#include "core/source.h"
#include "core/wire.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes a byte off the end of the input, to choose between options. */
static inline unsigned take_choices(const uint8_t *data, size_t *size) {
    return *size ? data[--*size] : 0;
}

/* A copy to free, with nothing behind it, so that ASan sees any read past its end. */
static inline uint8_t *exact_copy(const uint8_t *data, size_t size) {
    uint8_t *copy = tfp_alloc(size, 1);
    CHECK(copy != NULL);
    return memcpy(copy, data, size);
}

#endif
