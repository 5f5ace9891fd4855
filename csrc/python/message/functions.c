/* The module-level functions that tfproto/_messages builds on. */
#include "python/message/types.h"

#include "core/delimited.h"

static PyObject *load_schemas(PyObject *module, PyObject *arguments) {
    PyObject *files;
    if (!PyArg_ParseTuple(arguments, "O!", &PyList_Type, &files) ||
        !tfpy_load_schemas(tfpy_module_state(module), files)) {
        return NULL;
    }
    Py_RETURN_NONE;
}

static bool create_type(PyObject *module, tfpy_message_class *cls, PyObject *name,
                        PyObject *qualname, const char *doc) {
    /* The state keeps `name` too: Python 3.10 does not copy it. */
    PyObject *kept = cls->state->objects[TFPY_MESSAGE_CLASSES];
    const char *text = PyList_Append(kept, name) < 0 ? NULL : PyUnicode_AsUTF8(name);
    PyObject *type = text ? tfpy_new_message_type(module, cls, text, doc) : NULL;
    if (type != NULL && PyList_Append(kept, type) == 0) {
        Py_SETREF(((PyHeapTypeObject *)type)->ht_qualname, Py_NewRef(qualname));
        cls->type = (PyTypeObject *)type;
    }
    Py_XDECREF(type);
    return cls->type != NULL;
}

static PyObject *message_class(PyObject *module, PyObject *arguments) {
    const char *full_name, *doc;
    PyObject *name, *qualname;
    if (!PyArg_ParseTuple(arguments, "sUUs", &full_name, &name, &qualname, &doc)) {
        return NULL;
    }
    tfpy_message_class *cls = tfpy_loaded_class(tfpy_module_state(module), full_name);
    if (cls == NULL || (cls->type == NULL && !create_type(module, cls, name, qualname, doc))) {
        return NULL;
    }
    return Py_NewRef(cls->type);
}

static PyObject *add_attributes(PyObject *module, PyObject *arguments) {
    PyTypeObject *type;
    PyObject *attributes;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyType_Type, &type, &PyDict_Type, &attributes)) {
        return NULL;
    }
    if (PyType_GetModule(type) != module) {
        return PyErr_Format(PyExc_TypeError, "%s is not one of our types", type->tp_name);
    }
    int result = PyDict_Update(type->tp_dict, attributes);
    PyType_Modified(type);
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

/* What lies between a group's tags. `group` is at the start tag of a valid group. */
static tfp_bytes group_content(tfp_reader group) {
    tfp_field field;
    tfp_read_tag(&group, &field.tag);
    tfp_bytes content = {group.at, 0};
    /* The end tag is the first thing that is not a field. */
    while (tfp_read_field(&group, &field)) {
        content.size = (size_t)(group.at - content.data);
    }
    return content;
}

static PyObject *next_wire_field(const tfpy_state *state, tfp_reader *reader) {
    tfp_reader start = *reader;
    tfp_field field;
    if (!tfp_read_field(reader, &field)) {
        tfp_error error;
        tfp_fail_data(&error, TFP_NO_OFFSET, "a field is damaged or cut short");
        return tfpy_raise(state, &error, NULL);
    }
    unsigned number = field.tag >> 3, wire_type = field.tag & 7;
    if (wire_type != TFP_WIRE_BYTES && wire_type != TFP_WIRE_GROUP_START) {
        return Py_BuildValue("IIK", number, wire_type, (unsigned long long)field.value);
    }
    tfp_bytes bytes = wire_type == TFP_WIRE_BYTES ? field.bytes : group_content(start);
    return Py_BuildValue("IIy#", number, wire_type, bytes.data, (Py_ssize_t)bytes.size);
}

static tfp_bytes bytes_of(PyObject *bytes) {
    return (tfp_bytes){(const uint8_t *)PyBytes_AS_STRING(bytes), (size_t)PyBytes_GET_SIZE(bytes)};
}

/* Takes over the reference to `item`, which is NULL after a failure. */
static bool append_new(PyObject *list, PyObject *item) {
    bool ok = item != NULL && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return ok;
}

static PyObject *wire_fields(PyObject *module, PyObject *arguments) {
    PyObject *data;
    if (!PyArg_ParseTuple(arguments, "S", &data)) {
        return NULL;
    }
    tfp_reader reader = tfp_reader_of(bytes_of(data));
    PyObject *fields = PyList_New(0);
    while (fields != NULL && !tfp_reader_done(&reader)) {
        if (!append_new(fields, next_wire_field(tfpy_module_state(module), &reader))) {
            Py_CLEAR(fields);
        }
    }
    return fields;
}

static PyObject *parse_delimited(PyObject *module, PyObject *arguments) {
    PyObject *type, *block, *messages, *path;
    unsigned long long offset;
    if (!PyArg_ParseTuple(arguments, "OSO!OK", &type, &block, &PyList_Type, &messages, &path,
                          &offset)) {
        return NULL;
    }
    const tfpy_message_class *cls = tfpy_as_message_class(type);
    if (cls == NULL) {
        return NULL;
    }
    const tfp_bytes data = bytes_of(block);
    for (size_t used = 0;;) {
        tfp_delimited_frame frame;
        tfp_error error;
        tfp_bytes rest = {data.data + used, data.size - used};
        if (!tfp_read_delimited(rest, offset + used, &frame, &error)) {
            return tfpy_raise(tfpy_module_state(module), &error, path);
        }
        if (frame.missing != 0) {
            return Py_BuildValue("nn", (Py_ssize_t)used, (Py_ssize_t)frame.missing);
        }
        if (!append_new(messages,
                        tfpy_message_from_wire(cls, frame.payload, path, offset + used))) {
            return NULL;
        }
        used = (size_t)(frame.payload.data - data.data) + frame.payload.size;
    }
}

static const PyMethodDef functions[] = {
    {"load_schemas", load_schemas, METH_VARARGS,
     "load_schemas(files, /)\n--\n\nLoad serialized FileDescriptorProtos, imports first."},
    {"message_class", message_class, METH_VARARGS,
     "message_class(full_name, name, qualname, doc, /)\n--\n\nThe class for a loaded message."},
    {"add_attributes", add_attributes, METH_VARARGS,
     "add_attributes(cls, attributes, /)\n--\n\nComplete one of this module's immutable types."},
    {"wire_fields", wire_fields, METH_VARARGS,
     "wire_fields(data, /)\n--\n\nEach field of a message as (number, wire type, value)."},
    {"parse_delimited", parse_delimited, METH_VARARGS,
     "parse_delimited(cls, block, messages, path, offset, /)\n--\n\n"
     "Append each whole message of a block to a list, up to any error.\n"
     "Returns the bytes used, and the least number more that the next message needs."},
    {0},
};

int tfpy_add_messages(PyObject *module) {
    PyObject *classes = tfpy_module_state(module)->objects[TFPY_MESSAGE_CLASSES] = PyList_New(0);
    bool ok = classes != NULL && tfpy_add_message_base_type(module) == 0 &&
              tfpy_add_repeated_types(module) == 0 && tfpy_add_map_types(module) == 0 &&
              tfpy_add_profile_types(module) == 0;
    return ok ? PyModule_AddFunctions(module, (PyMethodDef *)functions) : -1;
}
