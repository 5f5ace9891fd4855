/* Protobuf parsers refuse a whole file for one string that is not UTF-8. */
#ifndef TFP_CORE_EXPORT_MEND_H
#define TFP_CORE_EXPORT_MEND_H

#include "core/export/output.h"

typedef enum {
    TFP_FIELDS_OF_PLANE = 1,
    TFP_FIELDS_OF_LINE,
} tfp_fields_of;

/* Overwrites each offending byte with '?', so that no size changes. Returns how many there were. */
size_t tfp_mend_texts(tfp_output *fields, tfp_fields_of message);

#endif
