/* Length-delimited streams: a varint byte count, then that many bytes, over and over. */
#ifndef TFP_CORE_DELIMITED_H
#define TFP_CORE_DELIMITED_H

#include "core/error.h"
#include "core/wire.h"

#define TFP_MAX_DELIMITED_SIZE INT32_MAX

typedef struct {
    size_t missing;    /* if not 0, the frame is incomplete, and lacks at least this many bytes */
    tfp_bytes payload; /* of a complete frame, which ends where this does */
} tfp_delimited_frame;

/* Reads the frame at the start of `data`, which is at `offset` in its stream. */
TFP_MUST_CHECK bool tfp_read_delimited(tfp_bytes data, uint64_t offset, tfp_delimited_frame *frame,
                                       tfp_error *error);

#endif
