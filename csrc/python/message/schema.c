#include "python/message/schema.h"

#include "core/memory.h"
#include "python/message/arena.h"
#include "python/message/trace_fields.h"

typedef struct {
    upb_DefPool *pool;
    TFP_VECTOR(tfpy_message_class) classes;
} schema_set;

static void free_schemas(PyObject *capsule) {
    schema_set *schemas = PyCapsule_GetPointer(capsule, NULL);
    for (size_t i = 0; i < schemas->classes.count; i++) {
        tfpy_message_class *cls = &schemas->classes.items[i];
        for (int j = 0; j < cls->field_count; j++) {
            Py_XDECREF(cls->fields[j].name);
            Py_XDECREF(cls->fields[j].oneof_name);
        }
        tfp_free(cls->fields);
        tfp_free(cls->accessors);
    }
    if (schemas->pool != NULL) {
        upb_DefPool_Free(schemas->pool);
    }
    tfp_free(schemas->classes.items);
    tfp_free(schemas);
}

static bool add_class(schema_set *schemas, const upb_MessageDef *def) {
    bool ok = tfpy_allocated(TFP_RESERVE(&schemas->classes, 1));
    if (ok) {
        schemas->classes.items[schemas->classes.count++] =
            (tfpy_message_class){.layout = upb_MessageDef_MiniTable(def), .def = def};
    }
    for (int i = 0; ok && i < upb_MessageDef_NestedMessageCount(def); i++) {
        ok = add_class(schemas, upb_MessageDef_NestedMessage(def, i));
    }
    return ok;
}

static bool add_file(schema_set *schemas, PyObject *serialized, upb_Arena *scratch) {
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(serialized, &data, &size) < 0) {
        return false;
    }
    const google_protobuf_FileDescriptorProto *proto =
        google_protobuf_FileDescriptorProto_parse(data, (size_t)size, scratch);
    if (!tfpy_allocated(proto != NULL)) {
        return false;
    }
    upb_Status status;
    upb_Status_Clear(&status);
    const upb_FileDef *file = upb_DefPool_AddFile(schemas->pool, proto, &status);
    if (file == NULL) {
        PyErr_Format(PyExc_ImportError, "bad schema: %s", upb_Status_ErrorMessage(&status));
        return false;
    }
    bool ok = true;
    for (int i = 0; ok && i < upb_FileDef_TopLevelMessageCount(file); i++) {
        ok = add_class(schemas, upb_FileDef_TopLevelMessage(file, i));
    }
    return ok;
}

static tfpy_message_class *class_of(const schema_set *schemas, const upb_MessageDef *def) {
    for (size_t i = 0; i < schemas->classes.count; i++) {
        if (schemas->classes.items[i].def == def) {
            return &schemas->classes.items[i];
        }
    }
    return NULL;
}

static bool allocate_fields(tfpy_message_class *cls) {
    int count = upb_MessageDef_FieldCount(cls->def);
    cls->fields = tfp_alloc_zeroed((size_t)count, sizeof *cls->fields);
    cls->accessors = tfp_alloc_zeroed((size_t)count + 1, sizeof *cls->accessors);
    if (!tfpy_allocated(cls->fields != NULL && cls->accessors != NULL)) {
        return false;
    }
    cls->field_count = count;
    return true;
}

static bool resolve_field(const schema_set *schemas, tfpy_message_class *cls, int index) {
    tfpy_field *field = &cls->fields[index];
    const upb_FieldDef *value = field->def = upb_MessageDef_Field(cls->def, index);
    field->layout = upb_FieldDef_MiniTable(field->def);
    field->owner = cls;
    if (upb_FieldDef_IsMap(field->def)) {
        const upb_MessageDef *entry = upb_FieldDef_MessageSubDef(field->def);
        field->key = class_of(schemas, entry)->fields;
        value = upb_MessageDef_Field(entry, 1);
    }
    field->type = upb_FieldDef_CType(value);
    field->message_class = class_of(schemas, upb_FieldDef_MessageSubDef(value));
    field->name = PyUnicode_InternFromString(upb_FieldDef_Name(field->def));
    const upb_OneofDef *oneof = upb_FieldDef_RealContainingOneof(field->def);
    if (field->name == NULL || oneof == NULL) {
        return field->name != NULL;
    }
    field->oneof_name = PyUnicode_InternFromString(upb_OneofDef_Name(oneof));
    return field->oneof_name != NULL;
}

static tfpy_message_class *class_named(const schema_set *schemas, const char *full_name) {
    tfpy_message_class *cls =
        class_of(schemas, upb_DefPool_FindMessageByName(schemas->pool, full_name));
    if (cls == NULL) {
        PyErr_Format(PyExc_LookupError, "no message is called %s", full_name);
    }
    return cls;
}

static bool mark_way_to_events(const schema_set *schemas) {
    static const uint32_t way[] = {SPACE_PLANES, PLANE_LINES, LINE_EVENTS};
    tfpy_message_class *cls = class_named(schemas, "tensorflow.profiler.XSpace");
    if (cls == NULL) {
        return false;
    }
    for (size_t i = 0; i < TFP_COUNT_OF(way); i++) {
        cls->events_field = tfpy_field_by_number(cls, way[i]);
        cls = (tfpy_message_class *)cls->events_field->message_class;
    }
    cls->deferred_field = tfpy_field_by_number(cls, EVENT_STATS);
    return true;
}

static bool fill_schemas(schema_set *schemas, const tfpy_state *state, PyObject *files) {
    schemas->pool = upb_DefPool_New();
    tfpy_arena *scratch = tfpy_allocated(schemas->pool != NULL) ? tfpy_arena_new(1 << 16) : NULL;
    if (scratch == NULL) {
        return false;
    }
    bool ok = true;
    for (Py_ssize_t i = 0; ok && i < PyList_GET_SIZE(files); i++) {
        ok = add_file(schemas, PyList_GET_ITEM(files, i), scratch->upb);
    }
    tfpy_arena_release(scratch);

    /* Fields point at other classes and their fields, so those must have stopped moving. */
    for (size_t i = 0; ok && i < schemas->classes.count; i++) {
        schemas->classes.items[i].state = state;
        ok = allocate_fields(&schemas->classes.items[i]);
    }
    for (size_t i = 0; ok && i < schemas->classes.count; i++) {
        for (int j = 0; ok && j < schemas->classes.items[i].field_count; j++) {
            ok = resolve_field(schemas, &schemas->classes.items[i], j);
        }
    }
    return ok;
}

bool tfpy_load_schemas(tfpy_state *state, PyObject *files) {
    if (state->objects[TFPY_SCHEMAS] != NULL) {
        return true; /* Live messages point into the first set. */
    }
    schema_set *schemas = tfp_alloc_zeroed(1, sizeof *schemas);
    if (!tfpy_allocated(schemas != NULL)) {
        return false;
    }
    PyObject *capsule = PyCapsule_New(schemas, NULL, free_schemas);
    if (capsule == NULL) {
        tfp_free(schemas);
        return false;
    }
    if (!fill_schemas(schemas, state, files) || !mark_way_to_events(schemas)) {
        Py_DECREF(capsule);
        return false;
    }
    state->objects[TFPY_SCHEMAS] = capsule;
    return true;
}

tfpy_message_class *tfpy_loaded_class(const tfpy_state *state, const char *full_name) {
    const schema_set *schemas = PyCapsule_GetPointer(state->objects[TFPY_SCHEMAS], NULL);
    return schemas ? class_named(schemas, full_name) : NULL;
}

const tfpy_message_class *tfpy_find_message_class(const tfpy_state *state, const char *full_name) {
    PyObject *classes = PyImport_ImportModule("tfproto._messages.classes");
    if (classes == NULL) {
        return NULL;
    }
    Py_DECREF(classes);
    return tfpy_loaded_class(state, full_name);
}

const tfpy_field *tfpy_find_member(const tfpy_message_class *cls, PyObject *name, bool *is_oneof) {
    /* Names in source code are interned, as ours are. */
    for (const tfpy_field *field = cls->fields; field < cls->fields + cls->field_count; field++) {
        if (field->name == name || field->oneof_name == name) {
            *is_oneof = field->name != name;
            return field;
        }
    }
    if (!PyUnicode_Check(name) && !PyBytes_Check(name)) {
        PyErr_Format(PyExc_ValueError, "expected the name of a field, not %s",
                     Py_TYPE(name)->tp_name);
        return NULL;
    }
    Py_ssize_t size = PyBytes_Check(name) ? PyBytes_GET_SIZE(name) : 0;
    const char *text =
        PyBytes_Check(name) ? PyBytes_AS_STRING(name) : PyUnicode_AsUTF8AndSize(name, &size);
    if (text == NULL) {
        return NULL;
    }
    const upb_FieldDef *field;
    const upb_OneofDef *oneof;
    if (!upb_MessageDef_FindByNameWithSize(cls->def, text, (size_t)size, &field, &oneof)) {
        PyErr_Format(PyExc_ValueError, "%s has no field %R", tfpy_class_name(cls), name);
        return NULL;
    }
    *is_oneof = field == NULL;
    return &cls->fields[upb_FieldDef_Index(field ? field : upb_OneofDef_Field(oneof, 0))];
}
