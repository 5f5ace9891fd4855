/* Gives memory away through Arrow's C data interface, whose ABI fixes these two structs. */
#ifndef TFP_CORE_ARROW_H
#define TFP_CORE_ARROW_H

#include "core/memory.h"

typedef struct tfp_arrow_schema {
    const char *format, *name, *metadata;
    int64_t flags, child_count;
    struct tfp_arrow_schema **children, *dictionary;
    void (*release)(struct tfp_arrow_schema *); /* NULL once it is released or moved */
    void *private_data;
} tfp_arrow_schema;

typedef struct tfp_arrow_array {
    int64_t length, null_count, offset, buffer_count, child_count;
    void **buffers;
    struct tfp_arrow_array **children, *dictionary;
    void (*release)(struct tfp_arrow_array *); /* likewise */
    void *private_data;
} tfp_arrow_array;

/* The type uint8. It owns nothing. */
tfp_arrow_schema tfp_arrow_byte_type(void);

/* An array of that type, which takes over `data`. Any thread may release it, at any time.
 * False, with nothing taken, when memory runs out. */
TFP_MUST_CHECK bool tfp_arrow_take_bytes(tfp_arrow_array *array, void *data, size_t size);

#endif
