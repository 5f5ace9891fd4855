#include "core/debug/intern.h"

#include "core/hash.h"

static bool keys_equal(const tfp_key *a, const tfp_key *b) {
    for (int i = 0; i < TFP_KEY_STRINGS; i++) {
        size_t size = a->strings[i].size;
        if (size != b->strings[i].size ||
            (size > 0 && memcmp(a->strings[i].data, b->strings[i].data, size) != 0)) {
            return false;
        }
    }
    return memcmp(a->numbers, b->numbers, sizeof a->numbers) == 0;
}

static uint64_t hash_key(const tfp_key *key, uint64_t hash) {
    for (int i = 0; i < TFP_KEY_STRINGS; i++) {
        hash = tfp_hash_bytes(hash, key->strings[i]);
    }
    for (int i = 0; i < TFP_KEY_NUMBERS; i++) {
        hash = tfp_hash_word(hash, (uint64_t)key->numbers[i]);
    }
    return hash;
}

/* The slot that holds `key`, or the empty one where it belongs. */
static uint32_t *find_slot(const tfp_interner *interner, const tfp_key *key, uint64_t hash) {
    for (size_t at = (size_t)hash;; at++) {
        uint32_t *slot = &interner->slots[at & (interner->slot_count - 1)];
        if (*slot == 0) {
            return slot;
        }
        const tfp_interned *entry = &interner->entries.items[*slot - 1];
        if (entry->hash == hash && keys_equal(&entry->key, key)) {
            return slot;
        }
    }
}

/* Keeps the table at most half full. */
static bool make_room(tfp_interner *interner) {
    if (interner->entries.count < interner->slot_count / 2) {
        return true;
    }
    size_t slot_count = TFP_MAX(interner->slot_count * 2, (size_t)16);
    uint32_t *slots = slot_count <= UINT32_MAX ? tfp_alloc_zeroed(slot_count, sizeof *slots) : NULL;
    if (slots == NULL) {
        return false;
    }
    tfp_free(interner->slots);
    interner->slots = slots;
    interner->slot_count = slot_count;
    for (uint32_t id = 0; id < interner->entries.count; id++) {
        const tfp_interned *entry = &interner->entries.items[id];
        *find_slot(interner, &entry->key, entry->hash) = id + 1;
    }
    return true;
}

static bool add_entry(tfp_interner *interner, const tfp_key *key, uint64_t hash) {
    size_t size = 0;
    for (int i = 0; i < TFP_KEY_STRINGS; i++) {
        size += key->strings[i].size;
    }
    uint8_t *text = TFP_RESERVE(&interner->entries, 1) ? tfp_alloc(size, 1) : NULL;
    if (text == NULL) {
        return false;
    }
    tfp_interned *entry = &interner->entries.items[interner->entries.count++];
    *entry = (tfp_interned){.key = *key, .text = text, .hash = hash};
    for (int i = 0; i < TFP_KEY_STRINGS; i++) {
        if (key->strings[i].size > 0) {
            memcpy(text, key->strings[i].data, key->strings[i].size);
        }
        entry->key.strings[i].data = text;
        text += key->strings[i].size;
    }
    return true;
}

bool tfp_intern(tfp_interner *interner, const tfp_key *key, uint32_t *id) {
    if (!make_room(interner)) {
        return false;
    }
    uint64_t hash = hash_key(key, tfp_hash_seed(interner));
    uint32_t *slot = find_slot(interner, key, hash);
    if (*slot == 0) {
        if (!add_entry(interner, key, hash)) {
            return false;
        }
        *slot = (uint32_t)interner->entries.count;
    }
    *id = *slot - 1;
    return true;
}

void tfp_interner_free(tfp_interner *interner) {
    for (size_t id = 0; id < interner->entries.count; id++) {
        tfp_free(interner->entries.items[id].text);
    }
    tfp_free(interner->entries.items);
    tfp_free(interner->slots);
}
