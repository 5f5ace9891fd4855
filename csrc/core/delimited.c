#include "core/delimited.h"

bool tfp_read_delimited(tfp_bytes data, uint64_t offset, tfp_delimited_frame *frame,
                        tfp_error *error) {
    *frame = (tfp_delimited_frame){0};
    tfp_reader reader = tfp_reader_of(data);
    uint64_t size;
    if (!tfp_read_varint(&reader, &size)) {
        frame->missing = 1;
        return data.size < TFP_MAX_VARINT_SIZE ||
               tfp_fail_data(error, offset,
                             "a length prefix does not end: is this a length-delimited stream?");
    }
    /* A tenth byte can hold bits that do not fit in `size`. */
    if (size > TFP_MAX_DELIMITED_SIZE ||
        (reader.at - data.data == TFP_MAX_VARINT_SIZE && reader.at[-1] != 0)) {
        return tfp_fail_data(error, offset,
                             "a length prefix is 2 GiB or more, too much for a message: is this a "
                             "length-delimited stream?");
    }
    if (!tfp_read_bytes(&reader, size, &frame->payload)) {
        frame->missing = (size_t)size - (size_t)(reader.end - reader.at);
    }
    return true;
}
