#include "core/records/framing.h"

#include "core/words.h"

static uint32_t masked_crc(tfp_crc32c_function *crc, const uint8_t *data, size_t size) {
    uint32_t plain = crc(data, size);
    return (plain >> 15 | plain << 17) + 0xa282ead8U;
}

/* The length and the payload are each followed by their checksum. */
static bool checksum_follows(tfp_crc32c_function *crc, const uint8_t *data, size_t size) {
    uint32_t stored;
    memcpy(&stored, data + size, sizeof stored);
    return stored == masked_crc(crc, data, size);
}

static void write_checked(tfp_crc32c_function *crc, const void *data, size_t size, uint8_t *out) {
    memcpy(out, data, size);
    uint32_t checksum = masked_crc(crc, out, size);
    memcpy(out + size, &checksum, sizeof checksum);
}

static uint64_t declared_length(const uint8_t *header) {
    return tfp_load_word(header);
}

bool tfp_is_record_header(tfp_crc32c_function *crc, const uint8_t *header) {
    return declared_length(header) <= TFP_MAX_RECORD_SIZE &&
           checksum_follows(crc, header, sizeof(uint64_t));
}

bool tfp_is_record(tfp_crc32c_function *crc, tfp_bytes bytes) {
    return bytes.size >= TFP_RECORD_OVERHEAD && tfp_is_record_header(crc, bytes.data) &&
           declared_length(bytes.data) == bytes.size - TFP_RECORD_OVERHEAD &&
           checksum_follows(crc, bytes.data + TFP_RECORD_HEADER_SIZE,
                            bytes.size - TFP_RECORD_OVERHEAD);
}

void tfp_frame_record(tfp_crc32c_function *crc, tfp_bytes payload, uint8_t *out) {
    uint64_t length = payload.size;
    write_checked(crc, &length, sizeof length, out);
    write_checked(crc, payload.data, payload.size, out + TFP_RECORD_HEADER_SIZE);
}

void tfp_framer_init(tfp_framer *framer, tfp_record_place start, bool salvage) {
    *framer = (tfp_framer){.crc = tfp_crc32c_select(), .salvage = salvage, .next = start};
}

void tfp_framer_free(tfp_framer *framer) {
    tfp_free(framer->buffer.items);
    tfp_framer_init(framer, framer->next, framer->salvage);
}

bool tfp_framer_feed(tfp_framer *framer, tfp_bytes bytes) {
    if (framer->consumed > 0) {
        size_t pending = tfp_framer_pending(framer);
        memmove(framer->buffer.items, framer->buffer.items + framer->consumed, pending);
        framer->buffer.count = pending;
        framer->consumed = 0;
    }
    if (!TFP_RESERVE(&framer->buffer, bytes.size)) {
        return false;
    }
    if (bytes.size > 0) {
        memcpy(framer->buffer.items + framer->buffer.count, bytes.data, bytes.size);
        framer->buffer.count += bytes.size;
    }
    return true;
}

static const uint8_t *unread(const tfp_framer *framer) {
    return framer->buffer.items + framer->consumed;
}

static void consume(tfp_framer *framer, size_t size) {
    framer->consumed += size;
    framer->next.offset += size;
}

static tfp_framer_result end_damage(tfp_framer *framer, bool is_one_record) {
    framer->damage.size = framer->next.offset - framer->damage.place.offset;
    framer->damage.is_one_record = is_one_record;
    framer->searching = false;
    framer->next.number++;
    return TFP_FRAMER_DAMAGE;
}

/* Skips to the next sound header. */
static tfp_framer_result search(tfp_framer *framer, bool at_end) {
    framer->searching = true;
    for (; tfp_framer_pending(framer) >= TFP_RECORD_HEADER_SIZE; consume(framer, 1)) {
        if (tfp_is_record_header(framer->crc, unread(framer))) {
            return end_damage(framer, false);
        }
    }
    if (!at_end) {
        return TFP_FRAMER_HUNGRY;
    }
    consume(framer, tfp_framer_pending(framer));
    return end_damage(framer, false);
}

/* Skips a damaged record that claims `size` bytes in all. The claim holds if a header or the end
 * of the input follows. Otherwise bytes were lost, and the next record may start within. */
static tfp_framer_result skip_record(tfp_framer *framer, size_t size, bool at_end) {
    size_t pending = tfp_framer_pending(framer);
    bool can_see_next = pending >= size + TFP_RECORD_HEADER_SIZE;
    if (!can_see_next && !at_end) {
        return TFP_FRAMER_HUNGRY;
    }
    if (can_see_next ? tfp_is_record_header(framer->crc, unread(framer) + size) : pending >= size) {
        consume(framer, size);
        return end_damage(framer, true);
    }
    /* Claims that overlap are not searched again, which would take quadratic time. */
    if (framer->next.offset < framer->distrusted_end) {
        consume(framer, TFP_MIN(size, pending));
    } else {
        framer->distrusted_end = framer->next.offset + size;
        consume(framer, 1);
    }
    return search(framer, at_end);
}

/* A header that is one bit from sound still tells where its record ends. That keeps the search out
 * of the payload, which may itself hold framed records. */
static tfp_framer_result skip_bad_header(tfp_framer *framer, bool at_end) {
    uint8_t header[TFP_RECORD_HEADER_SIZE];
    for (unsigned bit = 0; bit < 8 * sizeof header; bit++) {
        memcpy(header, unread(framer), sizeof header);
        header[bit / 8] ^= (uint8_t)(1U << bit % 8);
        if (tfp_is_record_header(framer->crc, header)) {
            return skip_record(framer, declared_length(header) + TFP_RECORD_OVERHEAD, at_end);
        }
    }
    return search(framer, at_end);
}

static void begin_damage(tfp_framer *framer, const char *reason) {
    framer->damage = (tfp_record_damage){.place = framer->next, .reason = reason};
}

static const char *header_fault(const tfp_framer *framer) {
    if (checksum_follows(framer->crc, unread(framer), sizeof(uint64_t))) {
        return "it is longer than the limit of 2 GiB";
    }
    return framer->next.offset == 0
               ? "the checksum of its length is wrong, so this may not be a TFRecord file"
               : "the checksum of its length is wrong";
}

tfp_framer_result tfp_framer_next(tfp_framer *framer, bool at_end, tfp_record *record) {
    if (TFP_UNLIKELY(framer->searching)) {
        return search(framer, at_end);
    }
    size_t pending = tfp_framer_pending(framer);
    if (pending < TFP_RECORD_HEADER_SIZE) {
        return TFP_FRAMER_HUNGRY;
    }
    const uint8_t *header = unread(framer);
    if (TFP_UNLIKELY(!tfp_is_record_header(framer->crc, header))) {
        begin_damage(framer, header_fault(framer));
        return framer->salvage ? skip_bad_header(framer, at_end) : TFP_FRAMER_DAMAGE;
    }
    tfp_bytes payload = {header + TFP_RECORD_HEADER_SIZE, (size_t)declared_length(header)};
    size_t size = payload.size + TFP_RECORD_OVERHEAD;
    if (pending < size) {
        return TFP_FRAMER_HUNGRY;
    }
    if (TFP_UNLIKELY(!checksum_follows(framer->crc, payload.data, payload.size))) {
        begin_damage(framer, "the checksum of its content is wrong");
        return framer->salvage ? skip_record(framer, size, at_end) : TFP_FRAMER_DAMAGE;
    }
    *record = (tfp_record){framer->next, payload};
    consume(framer, size);
    framer->next.number++;
    return TFP_FRAMER_RECORD;
}
