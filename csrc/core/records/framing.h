/* TFRecord framing. The framer does no I/O: feed it bytes in pieces of any size and ask for
 * records until it wants more. */
#ifndef TFP_CORE_RECORDS_FRAMING_H
#define TFP_CORE_RECORDS_FRAMING_H

#include "core/memory.h"
#include "core/records/crc32c.h"
#include "core/wire.h"

enum {
    TFP_RECORD_HEADER_SIZE = 12, /* the length and its checksum */
    TFP_RECORD_FOOTER_SIZE = 4,  /* the payload's checksum */
    TFP_RECORD_OVERHEAD = TFP_RECORD_HEADER_SIZE + TFP_RECORD_FOOTER_SIZE,
    TFP_MAX_RECORD_SIZE = INT32_MAX, /* as for a protobuf message */
};

/* Where a record starts, and how many came before it. A damaged stretch counts as one. */
typedef struct {
    uint64_t offset, number;
} tfp_record_place;

typedef struct {
    tfp_record_place place;
    tfp_bytes payload; /* valid until the framer is fed again */
} tfp_record;

typedef struct {
    tfp_record_place place;
    const char *reason; /* static text */
    uint64_t size;      /* the bytes skipped */
    bool is_one_record; /* otherwise nobody knows how many were lost */
} tfp_record_damage;

typedef struct {
    tfp_crc32c_function *crc;
    bool salvage;
    TFP_VECTOR(uint8_t) buffer;
    size_t consumed;          /* of the buffer */
    tfp_record_place next;    /* of the first byte not consumed */
    tfp_record_damage damage; /* the latest */
    bool searching;           /* for the end of that damage */
    uint64_t distrusted_end;  /* of the last payload that was searched for headers */
} tfp_framer;

typedef enum {
    TFP_FRAMER_RECORD,
    TFP_FRAMER_HUNGRY,
    TFP_FRAMER_DAMAGE, /* see `damage`. Only with `salvage` has the framer moved past it */
} tfp_framer_result;

void tfp_framer_init(tfp_framer *framer, tfp_record_place start, bool salvage);

/* Leaves the framer valid and empty. */
void tfp_framer_free(tfp_framer *framer);

/* Copies `bytes`. False when memory runs out. Only what is fed is ever allocated, whatever length
 * a header declares. */
TFP_MUST_CHECK bool tfp_framer_feed(tfp_framer *framer, tfp_bytes bytes);

/* `at_end` says that no more input is to be had for now. The framer may still be fed later. */
tfp_framer_result tfp_framer_next(tfp_framer *framer, bool at_end, tfp_record *record);

/* The bytes fed and not consumed. At the end of the input they are a record that was cut. */
static inline size_t tfp_framer_pending(const tfp_framer *framer) {
    return framer->buffer.count - framer->consumed;
}

bool tfp_is_record_header(tfp_crc32c_function *crc, const uint8_t *header);
bool tfp_is_record(tfp_crc32c_function *crc, tfp_bytes bytes);

/* `out` has room for the payload and TFP_RECORD_OVERHEAD. */
void tfp_frame_record(tfp_crc32c_function *crc, tfp_bytes payload, uint8_t *out);

#endif
