#include "core/wire.h"

const uint8_t *tfp_skip_group(tfp_reader reader, uint32_t start_tag) {
    uint32_t open_numbers[TFP_MAX_GROUP_DEPTH] = {start_tag >> 3};
    size_t depth = 1;
    while (depth > 0) {
        tfp_field field;
        if (!tfp_read_tag(&reader, &field.tag)) {
            return NULL;
        }
        if ((field.tag & 7) == TFP_WIRE_GROUP_START) {
            if (depth == TFP_MAX_GROUP_DEPTH) {
                return NULL;
            }
            open_numbers[depth++] = field.tag >> 3;
        } else if ((field.tag & 7) == TFP_WIRE_GROUP_END) {
            if (open_numbers[--depth] != field.tag >> 3) {
                return NULL;
            }
        } else if (!tfp_read_plain_value(&reader, &field)) {
            return NULL;
        }
    }
    return reader.at;
}
