/* TFRecord framing accounts for every byte, however the bytes are fed to it. */
#include "core/records/framing.h"
#include "target.h"

static void read_in_pieces(tfp_bytes input, size_t piece_size, bool salvage) {
    tfp_framer framer;
    tfp_framer_init(&framer, (tfp_record_place){0}, salvage);
    size_t fed = 0;
    uint64_t explained = 0;
    for (;;) {
        tfp_record record;
        tfp_framer_result result = tfp_framer_next(&framer, fed == input.size, &record);
        if (result == TFP_FRAMER_RECORD) {
            tfp_bytes whole = {input.data + explained, record.payload.size + TFP_RECORD_OVERHEAD};
            CHECK(record.place.offset == explained && tfp_is_record(framer.crc, whole));
            CHECK(!memcmp(whole.data + TFP_RECORD_HEADER_SIZE, record.payload.data,
                          record.payload.size));
            explained += whole.size;
        } else if (result == TFP_FRAMER_DAMAGE) {
            CHECK(framer.damage.place.offset == explained);
            if (!salvage) {
                break;
            }
            CHECK(framer.damage.size > 0);
            explained += framer.damage.size;
        } else if (fed < input.size) {
            tfp_bytes piece = {input.data + fed, TFP_MIN(piece_size, input.size - fed)};
            CHECK(tfp_framer_feed(&framer, piece));
            fed += piece.size;
        } else {
            CHECK(explained + tfp_framer_pending(&framer) == input.size);
            break;
        }
    }
    tfp_framer_free(&framer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t choices = take_choices(data, &size);
    read_in_pieces((tfp_bytes){data, size}, 1 + choices / 2 * 7, choices % 2 == 0);
    return 0;
}
