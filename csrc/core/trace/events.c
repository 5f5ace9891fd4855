#include "core/trace/events.h"

#include "core/arithmetic.h"

enum {
    PS_PER_NS = 1000
};

/* From a line that starts within this of 0, varints of 56 bits cannot overflow. */
static const int64_t SAFE_LINE_START = INT64_MAX - ((int64_t)1 << 57);

bool tfp_event_decode_fields(tfp_bytes bytes, tfp_event_fields *fields) {
    *fields = (tfp_event_fields){.occurrences = 1};
    for (tfp_reader reader = tfp_reader_of(bytes); !tfp_reader_done(&reader);) {
        tfp_field field;
        if (!tfp_read_field(&reader, &field)) {
            return false;
        }
        if (field.tag == TFP_EVENT_METADATA_ID) {
            fields->metadata_id = (int64_t)field.value;
        } else if (field.tag == TFP_EVENT_DURATION) {
            fields->duration = (int64_t)field.value;
        } else if (field.tag == TFP_EVENT_OFFSET || field.tag == TFP_EVENT_OCCURRENCES) {
            fields->is_aggregated = field.tag == TFP_EVENT_OCCURRENCES;
            fields->offset = fields->is_aggregated ? 0 : (int64_t)field.value;
            fields->occurrences = fields->is_aggregated ? (int64_t)field.value : 1;
        }
    }
    return true;
}

int64_t tfp_event_occurrences(tfp_bytes bytes) {
    tfp_event_fields fields;
    return tfp_event_decode_fields(bytes, &fields) ? fields.occurrences : 1;
}

static bool line_start(tfp_alignment alignment, int64_t timestamp_ns, int64_t *start) {
    bool is_absolute = timestamp_ns >= alignment.absolute_from_ns;
    int64_t ns;
    if (!tfp_add_checked(timestamp_ns, is_absolute ? -alignment.origin_ns : alignment.shift_ns,
                         &ns) ||
        ns > INT64_MAX / PS_PER_NS || ns < INT64_MIN / PS_PER_NS) {
        return false;
    }
    *start = ns * PS_PER_NS;
    return true;
}

bool tfp_event_start(tfp_alignment alignment, int64_t line_timestamp_ns,
                     const tfp_event_fields *fields, int64_t *start) {
    *start = TFP_NO_TIME;
    int64_t base;
    int64_t end;
    return fields->is_aggregated ||
           (line_start(alignment, line_timestamp_ns, &base) &&
            tfp_add_checked(base, fields->offset, start) && *start != TFP_NO_TIME &&
            tfp_add_checked(*start, fields->duration, &end));
}

/* Reads a varint field if it is next. False for one of over 56 bits. */
TFP_INLINE bool take_varint(const uint8_t *bytes, size_t *at, uint8_t tag, uint64_t *value) {
    *value = 0;
    if (bytes[*at] != tag) {
        return true;
    }
    size_t size = tfp_peek_varint56(bytes + *at + 1, value);
    *at += 1 + size;
    return size != 0;
}

/* Moves past a run of stats. Only reaching `end` proves that no later field overrides another. */
TFP_INLINE bool skip_stats(const uint8_t *bytes, size_t at, size_t end) {
    while (at < end) {
        size_t size;
        size_t length_size = tfp_peek_varint14(bytes + at + 1, &size);
        if (TFP_UNLIKELY(bytes[at] != TFP_EVENT_STAT || length_size == 0)) {
            return false;
        }
        at += 1 + length_size + size;
    }
    return at == end;
}

/* Decodes events for as long as they are encoded as writers do it, and returns how many. */
static size_t decode_usual(const uint8_t *bytes, size_t size, size_t *position, int64_t base,
                           const tfp_ids *ids, tfp_event *restrict events, size_t room) {
    const tfp_ids map = *ids;
    size_t next = *position;
    size_t count = 0;
    for (; count < room; count++) {
        size_t event_size;
        size_t length_size = tfp_peek_varint14(bytes + next + 1, &event_size);
        size_t begin = next + 1 + length_size;
        size_t end = begin + event_size;
        if (TFP_UNLIKELY(bytes[next] != TFP_LINE_EVENT || length_size == 0 || end > size)) {
            break;
        }
        size_t at = begin;
        uint64_t id;
        uint64_t offset;
        uint64_t duration;
        if (TFP_UNLIKELY(!take_varint(bytes, &at, TFP_EVENT_METADATA_ID, &id) ||
                         !take_varint(bytes, &at, TFP_EVENT_OFFSET, &offset) ||
                         !take_varint(bytes, &at, TFP_EVENT_DURATION, &duration) ||
                         !skip_stats(bytes, at, end))) {
            break;
        }
        events[count] = (tfp_event){
            .start = base + (int64_t)offset,
            .duration = (int64_t)duration,
            .metadata = tfp_ids_find(&map, (int64_t)id),
            .begin = (uint32_t)begin,
            .stats = (uint32_t)at,
            .end = (uint32_t)end,
        };
        next = end;
    }
    *position = next;
    return count;
}

/* Decodes the next event, however it is encoded. */
static bool decode_any(const tfp_plane *plane, const tfp_block *block, const uint8_t *bytes,
                       size_t *position, tfp_event *event, tfp_error *error) {
    tfp_reader reader = {bytes + *position, bytes + block->size};
    tfp_field field = {0};
    uint64_t offset = 0;
    while (field.tag != TFP_LINE_EVENT) {
        offset = block->offset + (uint64_t)(reader.at - bytes);
        if (!tfp_read_field(&reader, &field)) {
            return tfp_fail_data(error, offset, "an event is malformed");
        }
    }
    tfp_event_fields fields;
    if (!tfp_event_decode_fields(field.bytes, &fields)) {
        return tfp_fail_data(error, offset, "an event is malformed");
    }
    *position = (size_t)(reader.at - bytes);
    uint32_t begin = (uint32_t)(field.bytes.data - bytes);
    *event = (tfp_event){
        .duration = fields.duration,
        .metadata = tfp_ids_find(&plane->metadata->event_ids, fields.metadata_id),
        .begin = begin,
        .stats = begin,
        .end = (uint32_t)*position,
    };
    int64_t timestamp_ns = plane->index->lines.items[block->line].timestamp_ns;
    return tfp_event_start(plane->alignment, timestamp_ns, &fields, &event->start) ||
           tfp_fail_data(error, offset,
                         "an event lies over 106 days from the trace's origin, which 64-bit "
                         "picoseconds cannot hold");
}

bool tfp_events_decode(const tfp_plane *plane, const tfp_block *block, const uint8_t *bytes,
                       tfp_event *events, tfp_error *error) {
    int64_t base = 0;
    int64_t timestamp_ns = plane->index->lines.items[block->line].timestamp_ns;
    bool is_safe = line_start(plane->alignment, timestamp_ns, &base) && base < SAFE_LINE_START;
    size_t position = 0;
    for (size_t count = 0; count < block->event_count;) {
        if (is_safe) {
            count += decode_usual(bytes, block->size, &position, base, &plane->metadata->event_ids,
                                  events + count, block->event_count - count);
        }
        if (count < block->event_count &&
            !decode_any(plane, block, bytes, &position, &events[count++], error)) {
            return false;
        }
    }
    return true;
}
