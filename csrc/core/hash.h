/* Hashing for tables whose keys come from a file. */
#ifndef TFP_CORE_HASH_H
#define TFP_CORE_HASH_H

#include "core/wire.h"
#include "core/words.h"

/* Folds the 128-bit product into 64 bits. */
static inline uint64_t tfp_hash_mix(uint64_t a, uint64_t b) {
#if defined(__SIZEOF_INT128__)
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    return a * b ^ __umulh(a, b);
#endif
}

static inline uint64_t tfp_hash_word(uint64_t state, uint64_t word) {
    return tfp_hash_mix(state ^ word, 0x9e3779b97f4a7c15);
}

/* A table's address is its seed: a file cannot know it, so it cannot plan collisions. */
static inline uint64_t tfp_hash_seed(const void *table) {
    return tfp_hash_word(0x2545f4914f6cdd1d, (uintptr_t)table);
}

static inline uint64_t tfp_hash_bytes(uint64_t seed, tfp_bytes bytes) {
    uint64_t state = tfp_hash_word(seed, bytes.size);
    if (bytes.size < 8) {
        uint64_t word = 0;
        for (size_t i = 0; i < bytes.size; i++) {
            word = word << 8 | bytes.data[i];
        }
        return tfp_hash_word(state, word);
    }
    size_t at = 0;
    for (; bytes.size - at > 16; at += 16) {
        state = tfp_hash_mix(state ^ tfp_load_word(bytes.data + at),
                             seed ^ tfp_load_word(bytes.data + at + 8));
    }
    /* The last two words may overlap each other, or what went before. */
    uint64_t last = tfp_load_word(bytes.data + bytes.size - 8);
    uint64_t before_last = tfp_load_word(bytes.data + TFP_MIN(at, bytes.size - 8));
    return tfp_hash_word(tfp_hash_mix(state ^ before_last, seed ^ last), 0);
}

#endif
