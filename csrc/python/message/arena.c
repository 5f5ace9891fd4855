#include "python/message/arena.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "core/memory.h"

enum {
    UPB_STATE_SIZE = 128, /* what upb takes from the first block for itself */
    HUGE_PAGE_SIZE = 2 << 20,
    MAX_BLOCK_SIZE = 64 << 20,
};

/* With small pages, first touching a large tree's memory takes longer than parsing it. */
static void prefer_huge_pages(char *block, size_t size) {
#ifdef MADV_HUGEPAGE
    size_t skipped = -(uintptr_t)block % HUGE_PAGE_SIZE;
    if (size >= skipped + HUGE_PAGE_SIZE) {
        (void)madvise(block + skipped, (size - skipped) & -(size_t)HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    }
#else
    (void)block;
    (void)size;
#endif
}

/* upb never asks for more than 32 KiB at a time, but uses whatever it is given. An arena only
 * allocates and frees blocks, and may do so without the GIL. */
static void *manage_block(upb_alloc *allocator, void *block, size_t Py_UNUSED(old_size),
                          size_t size, size_t *actual_size) {
    if (size == 0) {
        tfp_free(block);
        return NULL;
    }
    tfpy_arena *arena = (tfpy_arena *)allocator;
    if (actual_size != NULL) {
        size_t generous = TFP_MIN(arena->allocated / 2, MAX_BLOCK_SIZE) & -(size_t)4096;
        *actual_size = size = TFP_MAX(size, generous);
    }
    block = tfp_alloc(size, 1);
    if (block != NULL) {
        arena->allocated += size;
        prefer_huge_pages(block, size);
    }
    return block;
}

tfpy_arena *tfpy_arena_new(size_t room) {
    /* upb needs the block's end to be aligned. */
    size_t block_size = (UPB_STATE_SIZE + room + 15) & -(size_t)16;
    tfpy_arena *arena = tfp_alloc(sizeof *arena + block_size, 1);
    if (!tfpy_allocated(arena != NULL)) {
        return NULL;
    }
    *arena = (tfpy_arena){.allocator.func = manage_block, .references = 1};
    arena->upb = upb_Arena_Init(arena + 1, block_size, &arena->allocator);
    if (!tfpy_allocated(arena->upb != NULL)) {
        tfp_free(arena);
        return NULL;
    }
    return arena;
}

void tfpy_arena_free(tfpy_arena *arena) {
    upb_Arena_Free(arena->upb);
    Py_XDECREF(arena->input);
    tfp_free(arena);
}

bool tfpy_arena_keep(tfpy_arena *arena, upb_StringView *text) {
    if (text->size == 0) {
        text->data = "";
        return true;
    }
    char *copy = upb_Arena_Malloc(arena->upb, text->size);
    if (!tfpy_allocated(copy != NULL)) {
        return false;
    }
    text->data = memcpy(copy, text->data, text->size);
    return true;
}
