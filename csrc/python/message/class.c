/* The class of one message type: its constructor and its attributes. */
#include "python/message/types.h"

#include "python/message/build.h"
#include "upb/message/accessors.h"

/* One getter for each common kind of field keeps a switch out of the hottest path. */

static PyObject *get_int64(PyObject *self, void *closure) {
    const tfpy_field *field = closure;
    return PyLong_FromLongLong(upb_Message_GetInt64(tfpy_node_of(self)->message, field->layout, 0));
}

static PyObject *get_string(PyObject *self, void *closure) {
    const tfpy_field *field = closure;
    const tfpy_node *node = tfpy_node_of(self);
    return tfpy_kept_string_to_python(
        node->place.arena,
        upb_Message_GetString(node->message, field->layout, (upb_StringView){0}));
}

static PyObject *get_scalar(PyObject *self, void *closure) {
    const tfpy_field *field = closure;
    upb_MessageValue value =
        upb_Message_GetField(tfpy_node_of(self)->message, field->layout, upb_MessageValue_Zero());
    return tfpy_scalar_to_python(field->type, value);
}

static PyObject *get_submessage(PyObject *self, void *field) {
    tfpy_node child;
    return tfpy_submessage(tfpy_node_of(self), field, &child) ? tfpy_view_message(&child) : NULL;
}

static PyObject *get_container(PyObject *self, void *field) {
    return tfpy_view_container(tfpy_node_of(self), field);
}

static getter choose_getter(const tfpy_field *field) {
    if (!upb_MiniTableField_IsScalar(field->layout)) {
        return get_container;
    }
    switch (field->type) {
    case kUpb_CType_Int64:
        return get_int64;
    case kUpb_CType_String:
        return get_string;
    case kUpb_CType_Message:
        return get_submessage;
    default:
        return get_scalar;
    }
}

PyObject *tfpy_get_field(PyObject *message, const tfpy_field *field) {
    return choose_getter(field)(message, (void *)field);
}

static int refuse_assignment(const tfpy_field *field, const char *advice) {
    PyErr_Format(PyExc_AttributeError, "%s.%U cannot be %s", tfpy_class_name(field->owner),
                 field->name, advice);
    return -1;
}

static int set_attribute(PyObject *self, PyObject *object, void *closure) {
    const tfpy_field *field = closure;
    if (object == NULL) {
        return refuse_assignment(field, "deleted: use ClearField()");
    }
    if (!upb_MiniTableField_IsScalar(field->layout)) {
        return refuse_assignment(field, "assigned: edit it in place");
    }
    /* Read through the view at each step, since the conversion may move it. */
    const tfpy_node *node = tfpy_node_of(self);
    if (!tfpy_begin_edit(&node->place)) {
        return -1;
    }
    if (tfpy_is_submessage(field)) {
        return refuse_assignment(field, "assigned: use its CopyFrom()");
    }

    upb_MessageValue value;
    if (!tfpy_scalar_from_python(field, object, &value) ||
        !tfpy_keep_scalar(node->place.arena, field->type, &value)) {
        return -1;
    }
    upb_Message_SetBaseField(node->message, field->layout, &value);
    return 0;
}

static const tfpy_message_class *class_of_type(const PyTypeObject *type) {
    return ((const tfpy_field *)type->tp_getset[0].closure)->owner;
}

static PyObject *message_new(PyTypeObject *type, PyObject *Py_UNUSED(arguments),
                             PyObject *Py_UNUSED(fields)) {
    tfpy_node root;
    return tfpy_new_root(class_of_type(type), 0, &root) ? tfpy_view_root(&root) : NULL;
}

static int message_init(PyObject *self, PyObject *arguments, PyObject *fields) {
    if (PyTuple_GET_SIZE(arguments) != 0) {
        PyErr_Format(PyExc_TypeError, "%s() takes only keyword arguments", Py_TYPE(self)->tp_name);
        return -1;
    }
    tfpy_node node = *tfpy_node_of(self);
    tfpy_arena_retain(node.place.arena);
    bool ok = fields == NULL || (tfpy_begin_edit(&node.place) && tfpy_set_fields(&node, fields));
    tfpy_arena_release(node.place.arena);
    return ok ? 0 : -1;
}

const tfpy_message_class *tfpy_as_message_class(PyObject *type) {
    if (!PyType_Check(type) || ((PyTypeObject *)type)->tp_new != message_new) {
        PyErr_Format(PyExc_TypeError, "expected one of tfproto's message classes, not %R", type);
        return NULL;
    }
    return class_of_type((PyTypeObject *)type);
}

PyObject *tfpy_new_message_type(PyObject *module, tfpy_message_class *cls, const char *name,
                                const char *doc) {
    for (int i = 0; i < cls->field_count; i++) {
        tfpy_field *field = &cls->fields[i];
        cls->accessors[i] = (PyGetSetDef){upb_FieldDef_Name(field->def), choose_getter(field),
                                          set_attribute, NULL, field};
    }
    PyType_Slot slots[] = {
        {Py_tp_doc, (void *)doc},       {Py_tp_new, message_new},
        {Py_tp_init, message_init},     {Py_tp_dealloc, tfpy_message_dealloc},
        {Py_tp_getset, cls->accessors}, {0},
    };
    /* Final and immutable, so that an instance's type always tells its layout. */
    PyType_Spec spec = {
        .name = name,
        .basicsize = sizeof(tfpy_message),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    return PyType_FromModuleAndSpec(module, &spec, cls->state->objects[TFPY_MESSAGE_TYPE]);
}
