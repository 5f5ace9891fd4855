#include "core/memory.h"

#include <stdlib.h>

#ifdef __linux__
#include <sys/mman.h>
#endif

#ifdef TFP_INJECT_FAULTS
#include <stdatomic.h>

static _Atomic int64_t countdown;

int64_t tfp_fail_allocation(int64_t nth) {
    int64_t left = atomic_exchange(&countdown, nth);
    return TFP_MAX(left, 0);
}

static bool fault_is_due(void) {
    return atomic_load(&countdown) > 0 && atomic_fetch_sub(&countdown, 1) == 1;
}
#else
static bool fault_is_due(void) {
    return false;
}
#endif

/* The bytes to ask for, or 0 to refuse. */
static size_t request_size(size_t count, size_t size) {
    if (fault_is_due() || (size != 0 && count > (size_t)PTRDIFF_MAX / size)) {
        return 0;
    }
    return TFP_MAX(count * size, 1);
}

void *tfp_alloc(size_t count, size_t size) {
    size_t bytes = request_size(count, size);
    return bytes ? malloc(bytes) : NULL;
}

void *tfp_alloc_zeroed(size_t count, size_t size) {
    size_t bytes = request_size(count, size);
    return bytes ? calloc(1, bytes) : NULL;
}

void *tfp_alloc_large(size_t count, size_t size) {
    uint8_t *block = tfp_alloc_zeroed(count, size);
#ifdef MADV_HUGEPAGE
    const size_t huge_page = (size_t)2 << 20;
    if (block != NULL && count * size >= 2 * huge_page) {
        size_t lead = -(uintptr_t)block % huge_page;
        (void)madvise(block + lead, (count * size - lead) / huge_page * huge_page, MADV_HUGEPAGE);
    }
#endif
    return block;
}

void *tfp_realloc(void *block, size_t count, size_t size) {
    size_t bytes = request_size(count, size);
    return bytes ? realloc(block, bytes) : NULL;
}

void tfp_free(void *block) {
    free(block);
}

void *tfp_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t size) {
    if (extra > SIZE_MAX - count) {
        return items;
    }
    size_t wanted = TFP_MAX(count + extra, *capacity * 2);
    void *grown = tfp_realloc(items, wanted, size);
    if (grown == NULL) {
        return items;
    }
    *capacity = wanted;
    return grown;
}
