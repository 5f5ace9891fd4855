/* A TensorProto: its elements, and its summary in each debug mode. */
#include "core/debug/summary.h"
#include "target.h"

static void touch(tfp_bytes bytes) {
    if (bytes.size > 0) {
        tfp_free(exact_copy(bytes.data, bytes.size));
    }
}

static void read_elements(tfp_bytes message, tfp_byte_vector *scratch) {
    tfp_tensor tensor;
    tfp_error error;
    if (!tfp_tensor_parse(message, &tensor, &error)) {
        return;
    }
    CHECK(tensor.size >= 0 && tensor.rank <= TFP_MAX_RANK);
    const tfp_dtype *dtype = tfp_dtype_of(tensor.dtype);
    if (dtype == NULL || dtype->kind == TFP_OPAQUE) {
        return;
    }
    tfp_string_vector strings = {0};
    tfp_bytes numbers;
    if (dtype->kind != TFP_STRING) {
        if (tfp_tensor_numbers(&tensor, scratch, &numbers, &error)) {
            touch(numbers);
        }
    } else if (tfp_tensor_strings(&tensor, &strings, &error)) {
        CHECK(strings.count <= (uint64_t)tensor.size);
        for (size_t i = 0; i < strings.count; i++) {
            touch(strings.items[i]);
        }
    }
    tfp_free(strings.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tfp_bytes message = {data, size};
    tfp_byte_vector scratch = {0};
    read_elements(message, &scratch);
    for (int32_t mode = 0; mode <= TFP_MODE_THREE_SLOTS; mode++) {
        tfp_summary summary;
        tfp_error error;
        if (tfp_summarize(message, mode, &scratch, &summary, &error)) {
            touch(summary.slots);
            CHECK(!summary.has_shape || summary.facts[TFP_FACT_RANK] <= TFP_MAX_RANK);
        }
    }
    tfp_free(scratch.items);
    return 0;
}
