#include "python/trace/buffer.h"

#include "core/arrow.h"

typedef struct {
    PyObject_HEAD
    tfp_owned memory; /* its data is NULL once Arrow has it */
    bool is_lent;
} buffer_object;

PyObject *tfpy_new_buffer(const tfpy_state *state, tfp_owned memory) {
    if (memory.data == NULL) {
        return PyErr_NoMemory();
    }
    buffer_object *self = PyObject_New(buffer_object, tfpy_type(state, TFPY_BUFFER_TYPE));
    if (self == NULL) {
        tfp_free(memory.data);
        return NULL;
    }
    self->memory = memory;
    self->is_lent = false;
    return (PyObject *)self;
}

static void buffer_dealloc(buffer_object *self) {
    tfp_free(self->memory.data);
    tfpy_free_instance((PyObject *)self);
}

static int buffer_export(buffer_object *self, Py_buffer *view, int flags) {
    if (self->memory.data == NULL) {
        view->obj = NULL;
        PyErr_SetString(PyExc_BufferError, "the memory has gone to Arrow");
        return -1;
    }
    self->is_lent = true;
    return PyBuffer_FillInfo(view, (PyObject *)self, self->memory.data,
                             (Py_ssize_t)self->memory.size, false, flags);
}

static const char SCHEMA_CAPSULE[] = "arrow_schema";
static const char ARRAY_CAPSULE[] = "arrow_array";

static void free_schema(PyObject *capsule) {
    tfp_free(PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE));
}

static void free_array(PyObject *capsule) {
    tfp_arrow_array *array = PyCapsule_GetPointer(capsule, ARRAY_CAPSULE);
    if (array->release != NULL) {
        array->release(array);
    }
    tfp_free(array);
}

/* A capsule around `size` zeroed bytes. */
static PyObject *new_capsule(size_t size, const char *name, PyCapsule_Destructor destructor) {
    void *content = tfp_alloc_zeroed(1, size);
    PyObject *capsule = content ? PyCapsule_New(content, name, destructor) : PyErr_NoMemory();
    if (capsule == NULL) {
        tfp_free(content);
    }
    return capsule;
}

static bool move_to_capsules(buffer_object *self, PyObject *schema, PyObject *array) {
    if (self->is_lent || self->memory.data == NULL) {
        PyErr_SetString(PyExc_BufferError, "the memory is in use elsewhere");
        return false;
    }
    *(tfp_arrow_schema *)PyCapsule_GetPointer(schema, SCHEMA_CAPSULE) = tfp_arrow_byte_type();
    if (!tfp_arrow_take_bytes(PyCapsule_GetPointer(array, ARRAY_CAPSULE), self->memory.data,
                              self->memory.size)) {
        PyErr_NoMemory();
        return false;
    }
    self->memory.data = NULL;
    return true;
}

static PyObject *buffer_give_to_arrow(buffer_object *self, PyObject *Py_UNUSED(args),
                                      PyObject *Py_UNUSED(kwargs)) {
    PyObject *schema = new_capsule(sizeof(tfp_arrow_schema), SCHEMA_CAPSULE, free_schema);
    PyObject *array =
        schema ? new_capsule(sizeof(tfp_arrow_array), ARRAY_CAPSULE, free_array) : NULL;
    PyObject *pair =
        array && move_to_capsules(self, schema, array) ? PyTuple_Pack(2, schema, array) : NULL;
    Py_XDECREF(schema);
    Py_XDECREF(array);
    return pair;
}

static PyMethodDef buffer_methods[] = {
    {"__arrow_c_array__", (PyCFunction)(void (*)(void))buffer_give_to_arrow,
     METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

static PyType_Slot buffer_slots[] = {
    {Py_tp_doc, "The memory of a column."},
    {Py_tp_dealloc, buffer_dealloc},
    {Py_tp_methods, buffer_methods},
    {Py_bf_getbuffer, buffer_export},
    {0},
};

PyType_Spec tfpy_buffer_spec = {
    .name = "tfproto._native.ColumnBuffer",
    .basicsize = sizeof(buffer_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = buffer_slots,
};
