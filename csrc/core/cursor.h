/* Hops over the fields of messages too large to load, reading only around their headers. */
#ifndef TFP_CORE_CURSOR_H
#define TFP_CORE_CURSOR_H

#include "core/control.h"
#include "core/source.h"
#include "core/wire.h"

/* Positions in a source, `end` excluded. */
typedef struct {
    uint64_t begin, end;
} tfp_range;

typedef struct {
    uint32_t tag;
    uint64_t value;    /* of a varint */
    uint64_t offset;   /* of the tag */
    tfp_range payload; /* ends where the field does, whatever its type */
} tfp_far_field;

/* Makes part of a lazily filled source readable. False stops the call. */
typedef bool (*tfp_fetch)(void *owner, tfp_range range);

/* Set `source` and, if wanted, `control` and `fetch`; zero the rest. */
typedef struct {
    const tfp_source *source;
    const tfp_control *control; /* polled at each read */
    tfp_fetch fetch;            /* given the control's owner */
    tfp_buffer window;
    uint64_t window_offset;
} tfp_cursor;

static inline uint64_t tfp_range_size(tfp_range range) {
    return range.end - range.begin;
}

/* Reads the field at the front of `rest`, which must not be empty, and drops it from `rest`.
 * If it fails only because the payload outruns `rest`, `field` holds what the header declared. */
TFP_MUST_CHECK bool tfp_cursor_next(tfp_cursor *cursor, tfp_range *rest, tfp_far_field *field,
                                    tfp_error *error);

/* The bytes stay valid until the cursor is next used. */
TFP_MUST_CHECK bool tfp_cursor_view(tfp_cursor *cursor, tfp_range range, tfp_bytes *bytes,
                                    tfp_error *error);

TFP_MUST_CHECK bool tfp_cursor_append(tfp_cursor *cursor, tfp_range range, tfp_buffer *out,
                                      tfp_error *error);

void tfp_cursor_free(tfp_cursor *cursor);

#endif
