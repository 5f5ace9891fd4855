/* Field numbers of proto/xplane.proto, for the code that knows a trace's shape. */
#ifndef TFP_PYTHON_MESSAGE_TRACE_FIELDS_H
#define TFP_PYTHON_MESSAGE_TRACE_FIELDS_H

enum {
    SPACE_PLANES = 1,
    PLANE_LINES = 3,
    PLANE_EVENT_METADATA = 4,
    PLANE_STAT_METADATA = 5,
    PLANE_STATS = 6,
    LINE_TIMESTAMP = 3,
    LINE_EVENTS = 4,
    METADATA_ID = 1,   /* of an event or a stat */
    METADATA_NAME = 2, /* of either kind of metadata */
    EVENT_OFFSET = 2,
    EVENT_DURATION = 3,
    EVENT_STATS = 4,
    STAT_DOUBLE = 2,
    STAT_UINT64 = 3,
    STAT_INT64 = 4,
    STAT_STRING = 5,
    STAT_BYTES = 6,
    STAT_REF = 7,
};

#endif
