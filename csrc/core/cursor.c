#include "core/cursor.h"

enum {
    SMALLEST_WINDOW = 1 << 10,
    LARGEST_WINDOW = 256 << 10,
    LONGEST_HEADER = TFP_MAX_TAG_SIZE + TFP_MAX_VARINT_SIZE,
};

static const char CUT[] = "the file ends inside a field, so it was cut short";
static const char OVERRUN[] = "a field is longer than the message that holds it";
static const char MALFORMED[] = "the bytes here are not a protobuf field";

/* The window doubles while reading is sequential, and starts small again after a long hop. */
static bool move_window(tfp_cursor *cursor, tfp_range range, tfp_error *error) {
    size_t size = cursor->window.count;
    bool is_sequential = range.begin - cursor->window_offset <= 2 * (uint64_t)size;
    uint64_t ahead = is_sequential ? TFP_MIN(2 * size, LARGEST_WINDOW) : 0;
    uint64_t end = range.begin + TFP_MAX(ahead, SMALLEST_WINDOW);
    range.end = TFP_MAX(range.end, TFP_MIN(end, cursor->source->size));

    if (cursor->control != NULL && !tfp_poll(cursor->control, 0, 0, error)) {
        return false;
    }
    if (cursor->control && cursor->fetch && !cursor->fetch(cursor->control->owner, range)) {
        return tfp_fail_stopped(error);
    }
    cursor->window_offset = range.begin;
    return tfp_source_load(cursor->source, range.begin, (size_t)tfp_range_size(range),
                           &cursor->window, error);
}

bool tfp_cursor_view(tfp_cursor *cursor, tfp_range range, tfp_bytes *bytes, tfp_error *error) {
    bool is_loaded = cursor->window.items != NULL && range.begin >= cursor->window_offset &&
                     range.end <= cursor->window_offset + cursor->window.count;
    if (!is_loaded && !move_window(cursor, range, error)) {
        return false;
    }
    *bytes = (tfp_bytes){cursor->window.items + (range.begin - cursor->window_offset),
                         (size_t)tfp_range_size(range)};
    return true;
}

bool tfp_cursor_append(tfp_cursor *cursor, tfp_range range, tfp_buffer *out, tfp_error *error) {
    if (!TFP_RESERVE(out, tfp_range_size(range) + TFP_BUFFER_PADDING)) {
        return tfp_fail_memory(error);
    }
    while (range.begin < range.end) {
        tfp_range piece = {range.begin, TFP_MIN(range.end, range.begin + LARGEST_WINDOW)};
        tfp_bytes bytes;
        if (!tfp_cursor_view(cursor, piece, &bytes, error)) {
            return false;
        }
        memcpy(out->items + out->count, bytes.data, bytes.size);
        out->count += bytes.size;
        range.begin = piece.end;
    }
    memset(out->items + out->count, 0, TFP_BUFFER_PADDING);
    return true;
}

static bool read_header(tfp_reader *reader, tfp_far_field *field, uint64_t *payload_size) {
    if (!tfp_read_tag(reader, &field->tag)) {
        return false;
    }
    switch (field->tag & 7) {
    case TFP_WIRE_VARINT:
        return tfp_read_varint(reader, &field->value);
    case TFP_WIRE_BYTES:
        return tfp_read_varint(reader, payload_size);
    case TFP_WIRE_FIXED64:
        *payload_size = 8;
        return true;
    case TFP_WIRE_FIXED32:
        *payload_size = 4;
        return true;
    case TFP_WIRE_GROUP_START:
    case TFP_WIRE_GROUP_END:
        return true;
    default:
        return false;
    }
}

/* Like tfp_cursor_next, but the start and the end of a group count as fields. */
static bool next_item(tfp_cursor *cursor, tfp_range *rest, tfp_far_field *field, tfp_error *error) {
    *field = (tfp_far_field){.offset = rest->begin};
    tfp_bytes header;
    tfp_range header_range = {rest->begin, TFP_MIN(rest->end, rest->begin + LONGEST_HEADER)};
    if (!tfp_cursor_view(cursor, header_range, &header, error)) {
        return false;
    }
    bool ends_file = rest->end == cursor->source->size;
    tfp_reader reader = tfp_reader_of(header);
    uint64_t size = 0;
    if (!read_header(&reader, field, &size)) {
        bool is_cut = ends_file && tfp_reader_done(&reader) && header.size < LONGEST_HEADER;
        field->tag = 0;
        return tfp_fail_data(error, field->offset, is_cut ? CUT : MALFORMED);
    }
    uint64_t begin = rest->begin + (uint64_t)(reader.at - header.data);
    field->payload = (tfp_range){begin, begin + TFP_MIN(size, UINT64_MAX - begin)};
    if (field->payload.end > rest->end) {
        return tfp_fail_data(error, field->offset, ends_file ? CUT : OVERRUN);
    }
    rest->begin = field->payload.end;
    return true;
}

static bool skip_group(tfp_cursor *cursor, tfp_range *rest, uint32_t start_tag, tfp_error *error) {
    uint32_t open_numbers[TFP_MAX_GROUP_DEPTH] = {start_tag >> 3};
    for (size_t depth = 1; depth > 0;) {
        tfp_far_field item;
        if (!next_item(cursor, rest, &item, error)) {
            return false;
        }
        if ((item.tag & 7) == TFP_WIRE_GROUP_START) {
            if (depth == TFP_MAX_GROUP_DEPTH) {
                return tfp_fail_data(error, item.offset, "groups nest more than 100 deep");
            }
            open_numbers[depth++] = item.tag >> 3;
        } else if ((item.tag & 7) == TFP_WIRE_GROUP_END && open_numbers[--depth] != item.tag >> 3) {
            return tfp_fail_data(error, item.offset, MALFORMED);
        }
    }
    return true;
}

bool tfp_cursor_next(tfp_cursor *cursor, tfp_range *rest, tfp_far_field *field, tfp_error *error) {
    if (!next_item(cursor, rest, field, error)) {
        return false;
    }
    if (field->tag < 8 || (field->tag & 7) == TFP_WIRE_GROUP_END) {
        return tfp_fail_data(error, field->offset, MALFORMED);
    }
    if ((field->tag & 7) == TFP_WIRE_GROUP_START) {
        if (!skip_group(cursor, rest, field->tag, error)) {
            return false;
        }
        field->payload.end = rest->begin;
    }
    return true;
}

void tfp_cursor_free(tfp_cursor *cursor) {
    tfp_free(cursor->window.items);
    cursor->window = (tfp_buffer){0};
}
