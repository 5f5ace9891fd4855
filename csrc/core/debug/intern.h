/* Numbers distinct keys in the order in which they first appear. */
#ifndef TFP_CORE_DEBUG_INTERN_H
#define TFP_CORE_DEBUG_INTERN_H

#include "core/memory.h"
#include "core/wire.h"

enum {
    TFP_KEY_STRINGS = 3,
    TFP_KEY_NUMBERS = 3,
};

/* Unused members are zero. */
typedef struct {
    tfp_bytes strings[TFP_KEY_STRINGS];
    int64_t numbers[TFP_KEY_NUMBERS];
} tfp_key;

typedef struct {
    tfp_key key;
    uint8_t *text; /* owns the key's strings */
    uint64_t hash;
} tfp_interned;

/* All zeros is empty. It must not move once it has entries, since its address seeds the hash. */
typedef struct {
    TFP_VECTOR(tfp_interned) entries;
    uint32_t *slots; /* an id plus 1, or 0 */
    size_t slot_count;
} tfp_interner;

/* False when memory runs out. */
TFP_MUST_CHECK bool tfp_intern(tfp_interner *interner, const tfp_key *key, uint32_t *id);
void tfp_interner_free(tfp_interner *interner);

#endif
