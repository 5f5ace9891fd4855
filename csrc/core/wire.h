/* Reading protobuf's wire format from memory. No function here reads past `end`. */
#ifndef TFP_CORE_WIRE_H
#define TFP_CORE_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "core/compiler.h"

enum {
    TFP_WIRE_VARINT = 0,
    TFP_WIRE_FIXED64 = 1,
    TFP_WIRE_BYTES = 2,
    TFP_WIRE_GROUP_START = 3,
    TFP_WIRE_GROUP_END = 4,
    TFP_WIRE_FIXED32 = 5,
};

enum {
    TFP_MAX_VARINT_SIZE = 10,
    TFP_MAX_TAG_SIZE = 5,
    TFP_MAX_GROUP_DEPTH = 100,
};

#define TFP_TAG(number, wire_type) ((uint32_t)(number) << 3 | TFP_WIRE_##wire_type)

/* Borrowed bytes. */
typedef struct {
    const uint8_t *data;
    size_t size;
} tfp_bytes;

/* The unread part of a message. */
typedef struct {
    const uint8_t *at, *end;
} tfp_reader;

typedef struct {
    uint32_t tag;
    uint64_t value;  /* a varint, or the bits of a fixed-width number */
    tfp_bytes bytes; /* the payload of a length-delimited field */
} tfp_field;

/* `bytes.data` must not be NULL. */
static inline tfp_reader tfp_reader_of(tfp_bytes bytes) {
    return (tfp_reader){bytes.data, bytes.data + bytes.size};
}

static inline bool tfp_reader_done(const tfp_reader *reader) {
    return reader->at == reader->end;
}

static inline double tfp_double_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The functions below return false for malformed or cut input, and leave the reader anywhere
 * between its old position and its end. */

TFP_INLINE bool tfp_read_varint(tfp_reader *reader, uint64_t *value) {
    uint64_t result = 0;
    for (unsigned shift = 0; shift < 7 * TFP_MAX_VARINT_SIZE && reader->at != reader->end;
         shift += 7) {
        uint64_t byte = *reader->at++;
        result |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = result;
            return true;
        }
    }
    return false;
}

TFP_INLINE bool tfp_read_tag(tfp_reader *reader, uint32_t *tag) {
    const uint8_t *start = reader->at;
    uint64_t value;
    if (!tfp_read_varint(reader, &value) || reader->at - start > TFP_MAX_TAG_SIZE ||
        value > UINT32_MAX) {
        return false;
    }
    *tag = (uint32_t)value;
    return true;
}

TFP_INLINE bool tfp_read_bytes(tfp_reader *reader, uint64_t size, tfp_bytes *bytes) {
    if (size > (size_t)(reader->end - reader->at)) {
        return false;
    }
    *bytes = (tfp_bytes){reader->at, (size_t)size};
    reader->at += size;
    return true;
}

TFP_INLINE bool tfp_read_fixed(tfp_reader *reader, size_t size, uint64_t *bits) {
    tfp_bytes bytes;
    if (!tfp_read_bytes(reader, size, &bytes)) {
        return false;
    }
    *bits = 0;
    memcpy(bits, bytes.data, size);
    return true;
}

/* Returns the position after the group that `start_tag` opened, or NULL. */
const uint8_t *tfp_skip_group(tfp_reader reader, uint32_t start_tag);

/* Reads the value that belongs to `field->tag`, unless it is a group's. */
TFP_INLINE bool tfp_read_plain_value(tfp_reader *reader, tfp_field *field) {
    switch (field->tag & 7) {
    case TFP_WIRE_VARINT:
        return tfp_read_varint(reader, &field->value);
    case TFP_WIRE_BYTES:
        return tfp_read_varint(reader, &field->value) &&
               tfp_read_bytes(reader, field->value, &field->bytes);
    case TFP_WIRE_FIXED64:
        return tfp_read_fixed(reader, 8, &field->value);
    case TFP_WIRE_FIXED32:
        return tfp_read_fixed(reader, 4, &field->value);
    default:
        return false;
    }
}

/* Reads one field. A group, which no schema of ours has, is skipped and yields only its tag. */
TFP_INLINE bool tfp_read_field(tfp_reader *reader, tfp_field *field) {
    *field = (tfp_field){0};
    if (!tfp_read_tag(reader, &field->tag) || field->tag < 8) {
        return false;
    }
    if (TFP_LIKELY((field->tag & 7) != TFP_WIRE_GROUP_START)) {
        return tfp_read_plain_value(reader, field);
    }
    const uint8_t *after = tfp_skip_group(*reader, field->tag);
    if (after != NULL) {
        reader->at = after;
    }
    return after != NULL;
}

#endif
