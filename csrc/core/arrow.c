#include "core/arrow.h"

enum {
    VALIDITY,
    VALUES,
    BUFFER_COUNT
};

static void release_schema(tfp_arrow_schema *schema) {
    schema->release = NULL;
}

tfp_arrow_schema tfp_arrow_byte_type(void) {
    return (tfp_arrow_schema){.format = "C", .release = release_schema};
}

static void release_array(tfp_arrow_array *array) {
    tfp_free(array->buffers[VALUES]);
    tfp_free((void *)array->buffers);
    array->release = NULL;
}

bool tfp_arrow_take_bytes(tfp_arrow_array *array, void *data, size_t size) {
    void **buffers = (void **)tfp_alloc(BUFFER_COUNT, sizeof *buffers);
    if (buffers == NULL) {
        return false;
    }
    buffers[VALIDITY] = NULL;
    buffers[VALUES] = data;
    *array = (tfp_arrow_array){
        .length = (int64_t)size,
        .buffer_count = BUFFER_COUNT,
        .buffers = buffers,
        .release = release_array,
    };
    return true;
}
