/* Length-delimited frames: reading just what is said to be missing never reads past a frame. */
#include "core/delimited.h"

#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (size_t begin = 0, have = 0; have <= size - begin;) {
        uint8_t *known = exact_copy(data + begin, have);
        tfp_delimited_frame frame;
        tfp_error error;
        bool ok = tfp_read_delimited((tfp_bytes){known, have}, begin, &frame, &error);
        if (ok && frame.missing == 0) {
            tfp_reader reader = {known, known + have};
            uint64_t length;
            CHECK(tfp_read_varint(&reader, &length) && length == frame.payload.size);
            CHECK(frame.payload.data == reader.at && reader.at + length == reader.end);
            begin += have;
            have = 0;
        }
        tfp_free(known);
        if (!ok) {
            CHECK(error.status == TFP_BAD_DATA);
            break;
        }
        have += frame.missing;
    }
    return 0;
}
