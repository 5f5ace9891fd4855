#include "core/debug/tensor.h"

enum {
    TENSOR_DTYPE = TFP_TAG(1, VARINT),
    TENSOR_SHAPE = TFP_TAG(2, BYTES),
    TENSOR_CONTENT = TFP_TAG(4, BYTES),
    SHAPE_DIM = TFP_TAG(2, BYTES),
    SHAPE_UNKNOWN_RANK = TFP_TAG(3, VARINT),
    DIM_SIZE = TFP_TAG(1, VARINT),
};

static bool refuse(tfp_error *error, const char *reason) {
    return tfp_fail_data(error, TFP_NO_OFFSET, reason);
}

static bool malformed(tfp_error *error) {
    return refuse(error, "a tensor is not a valid TensorProto");
}

static bool parse_dim(tfp_bytes message, tfp_tensor *tensor, tfp_error *error) {
    int64_t size = 0;
    for (tfp_reader reader = tfp_reader_of(message); !tfp_reader_done(&reader);) {
        tfp_field field;
        if (!tfp_read_field(&reader, &field)) {
            return malformed(error);
        }
        if (field.tag == DIM_SIZE) {
            size = (int64_t)field.value;
        }
    }
    if (size < 0) {
        return refuse(error, "a tensor has a dimension of unknown or negative size");
    }
    if (tensor->rank == TFP_MAX_RANK) {
        return refuse(error, "a tensor has more than the limit of 254 dimensions");
    }
    /* The first test spares the usual case a division. */
    if ((size | tensor->size) > INT32_MAX && size > 0 && tensor->size > INT64_MAX / size) {
        return refuse(error, "the shape of a tensor is absurd: its size overflows 64 bits");
    }
    tensor->dims[tensor->rank++] = size;
    tensor->size *= size;
    return true;
}

static bool parse_shape(tfp_bytes message, tfp_tensor *tensor, tfp_error *error) {
    for (tfp_reader reader = tfp_reader_of(message); !tfp_reader_done(&reader);) {
        tfp_field field;
        if (!tfp_read_field(&reader, &field)) {
            return malformed(error);
        }
        if (field.tag == SHAPE_DIM && !parse_dim(field.bytes, tensor, error)) {
            return false;
        }
        if (field.tag == SHAPE_UNKNOWN_RANK && field.value != 0) {
            return refuse(error, "a tensor has a shape of unknown rank");
        }
    }
    return true;
}

bool tfp_tensor_parse(tfp_bytes message, tfp_tensor *tensor, tfp_error *error) {
    /* Field by field, since clearing `dims` would cost more than all the rest. */
    tensor->message = message;
    tensor->content = (tfp_bytes){message.data, 0};
    tensor->dtype = TFP_DT_INVALID;
    tensor->rank = 0;
    tensor->size = 1;
    for (tfp_reader reader = tfp_reader_of(message); !tfp_reader_done(&reader);) {
        tfp_field field;
        if (!tfp_read_field(&reader, &field)) {
            return malformed(error);
        }
        if (field.tag == TENSOR_DTYPE) {
            tensor->dtype = (int32_t)field.value;
        } else if (field.tag == TENSOR_CONTENT) {
            tensor->content = field.bytes;
        } else if (field.tag == TENSOR_SHAPE && !parse_shape(field.bytes, tensor, error)) {
            return false;
        }
    }
    return true;
}

/* Steps through the fields with one number, in a message that tfp_tensor_parse accepted. */
static bool next_field(tfp_reader *reader, tfp_value_field number, tfp_field *field) {
    while (!tfp_reader_done(reader) && tfp_read_field(reader, field)) {
        if (field->tag >> 3 == (uint32_t)number) {
            return true;
        }
    }
    return false;
}

static bool append(tfp_byte_vector *out, const void *data, size_t size, tfp_error *error) {
    if (size == 0) {
        return true;
    }
    if (!TFP_RESERVE(out, size)) {
        return tfp_fail_memory(error);
    }
    memcpy(out->items + out->count, data, size);
    out->count += size;
    return true;
}

static uint32_t wire_type_of(tfp_value_field number) {
    switch (number) {
    case TFP_FLOAT_VAL:
    case TFP_SCOMPLEX_VAL:
        return TFP_WIRE_FIXED32;
    case TFP_DOUBLE_VAL:
    case TFP_DCOMPLEX_VAL:
        return TFP_WIRE_FIXED64;
    default:
        return TFP_WIRE_VARINT;
    }
}

static bool append_value(tfp_byte_vector *out, const tfp_dtype *dtype, uint64_t value,
                         tfp_error *error) {
    if (dtype->field == TFP_BOOL_VAL) {
        value = value != 0;
    }
    if (dtype->bits < 8) {
        value &= (1U << dtype->bits) - 1;
    }
    return append(out, &value, (dtype->bits + 7U) / 8, error);
}

/* Appends the values of a repeated field, packed or not, as raw elements. */
static bool unpack(const tfp_tensor *tensor, const tfp_dtype *dtype, tfp_value_field number,
                   tfp_byte_vector *out, tfp_error *error) {
    tfp_field field;
    tfp_field item = {.tag = (uint32_t)number << 3 | wire_type_of(number)};
    for (tfp_reader reader = tfp_reader_of(tensor->message); next_field(&reader, number, &field);) {
        if (field.tag == item.tag && !append_value(out, dtype, field.value, error)) {
            return false;
        }
        if ((field.tag & 7) != TFP_WIRE_BYTES) {
            continue;
        }
        for (tfp_reader packed = tfp_reader_of(field.bytes); !tfp_reader_done(&packed);) {
            if (!tfp_read_plain_value(&packed, &item)) {
                return malformed(error);
            }
            if (!append_value(out, dtype, item.value, error)) {
                return false;
            }
        }
    }
    return true;
}

static bool typed_numbers(const tfp_tensor *tensor, const tfp_dtype *dtype,
                          tfp_byte_vector *scratch, tfp_bytes *elements, tfp_error *error) {
    if (dtype->field == TFP_FLOAT8_VAL) {
        tfp_field field;
        tfp_reader reader = tfp_reader_of(tensor->message);
        while (next_field(&reader, TFP_FLOAT8_VAL, &field)) {
            if ((field.tag & 7) == TFP_WIRE_BYTES) {
                *elements = field.bytes;
            }
        }
        return true;
    }
    scratch->count = 0;
    if (!unpack(tensor, dtype, dtype->field, scratch, error)) {
        return false;
    }
    /* Very old writers kept bfloat16 in int_val. */
    if (scratch->count == 0 && dtype == tfp_dtype_of(TFP_DT_BFLOAT16) &&
        !unpack(tensor, dtype, TFP_INT_VAL, scratch, error)) {
        return false;
    }
    if (scratch->count > 0) {
        *elements = (tfp_bytes){scratch->items, scratch->count};
    }
    return scratch->count % dtype->size == 0 ||
           refuse(error, "a complex tensor has a real part with no imaginary part");
}

static bool too_many_values(tfp_error *error) {
    return refuse(error, "a tensor holds more values than its shape has room for");
}

bool tfp_tensor_numbers(const tfp_tensor *tensor, tfp_byte_vector *scratch, tfp_bytes *elements,
                        tfp_error *error) {
    const tfp_dtype *dtype = tfp_dtype_of(tensor->dtype);
    uint64_t size = (uint64_t)tensor->size;
    *elements = tensor->content;
    if (TFP_LIKELY(elements->size > 0)) {
        return (size <= elements->size && size * dtype->size == elements->size) ||
               refuse(error, "the size of a tensor's content does not fit its shape");
    }
    return typed_numbers(tensor, dtype, scratch, elements, error) &&
           (elements->size / dtype->size <= size || too_many_values(error));
}

/* The content is all the lengths, as varints, and then all the bytes. */
static bool content_strings(const tfp_tensor *tensor, tfp_string_vector *strings,
                            tfp_error *error) {
    static const char misfit[] = "the content of a string tensor does not fit its shape";
    tfp_reader lengths = tfp_reader_of(tensor->content);
    tfp_reader text = lengths;
    uint64_t length;
    for (int64_t i = 0; i < tensor->size; i++) {
        if (!tfp_read_varint(&text, &length)) {
            return refuse(error, misfit);
        }
    }
    for (int64_t i = 0; i < tensor->size; i++) {
        tfp_bytes string;
        if (!tfp_read_varint(&lengths, &length) || !tfp_read_bytes(&text, length, &string)) {
            return refuse(error, misfit);
        }
        if (!TFP_PUSH(strings, string)) {
            return tfp_fail_memory(error);
        }
    }
    return tfp_reader_done(&text) || refuse(error, misfit);
}

bool tfp_tensor_strings(const tfp_tensor *tensor, tfp_string_vector *strings, tfp_error *error) {
    if (tensor->content.size > 0) {
        return content_strings(tensor, strings, error);
    }
    int64_t room = tensor->size;
    tfp_field field;
    tfp_reader reader = tfp_reader_of(tensor->message);
    while (next_field(&reader, TFP_STRING_VAL, &field)) {
        if ((field.tag & 7) != TFP_WIRE_BYTES) {
            continue;
        }
        if (room-- == 0) {
            return too_many_values(error);
        }
        if (!TFP_PUSH(strings, field.bytes)) {
            return tfp_fail_memory(error);
        }
    }
    return true;
}
