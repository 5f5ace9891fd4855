/* What is known of each message type, resolved once so that no access looks anything up. */
#ifndef TFP_PYTHON_MESSAGE_SCHEMA_H
#define TFP_PYTHON_MESSAGE_SCHEMA_H

#include "python/message/api.h"

#include "upb/reflection/def.h"

typedef struct tfpy_field {
    const upb_MiniTableField *layout;
    const upb_FieldDef *def;
    const tfpy_message_class *owner;
    PyObject *name;
    PyObject *oneof_name; /* or NULL */
    /* Of the field itself, of its elements, or of a map's values. */
    upb_CType type;
    const tfpy_message_class *message_class; /* NULL unless `type` is a message */
    const struct tfpy_field *key;            /* NULL unless this is a map */
} tfpy_field;

struct tfpy_message_class {
    const upb_MiniTable *layout;
    const upb_MessageDef *def;
    const tfpy_state *state;
    PyTypeObject *type;     /* borrowed from the state; NULL for a map's entry */
    PyGetSetDef *accessors; /* one per field, then a blank one */
    tfpy_field *fields;     /* in the order of the .proto file */
    int field_count;
    /* For trace_decoder.h. NULL in other classes. */
    const tfpy_field *events_field;   /* what leads to the events of an XSpace, XPlane or XLine */
    const tfpy_field *deferred_field; /* an XEvent's stats */
};

/* Reads a list of serialized FileDescriptorProtos into the state. */
bool tfpy_load_schemas(tfpy_state *state, PyObject *files);

/* Like tfpy_find_message_class, once the schemas are loaded and before the types exist. */
tfpy_message_class *tfpy_loaded_class(const tfpy_state *state, const char *full_name);

/* The field called `name`, or the first member of the oneof called that, in which case
 * `*is_oneof` is set. NULL with an exception if there is neither. */
const tfpy_field *tfpy_find_member(const tfpy_message_class *cls, PyObject *name, bool *is_oneof);

/* `number` must be one of the class's. */
static inline const tfpy_field *tfpy_field_by_number(const tfpy_message_class *cls,
                                                     uint32_t number) {
    const tfpy_field *field = cls->fields;
    while (upb_MiniTableField_Number(field->layout) != number) {
        field++;
    }
    return field;
}

static inline const char *tfpy_class_name(const tfpy_message_class *cls) {
    return upb_MessageDef_Name(cls->def);
}

static inline bool tfpy_is_submessage(const tfpy_field *field) {
    return field->message_class != NULL && upb_MiniTableField_IsScalar(field->layout);
}

#endif
