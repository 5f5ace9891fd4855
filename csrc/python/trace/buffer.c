#include "python/trace/buffer.h"

typedef struct {
    PyObject_HEAD
    tfp_owned memory;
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
    return (PyObject *)self;
}

static void buffer_dealloc(buffer_object *self) {
    tfp_free(self->memory.data);
    tfpy_free_instance((PyObject *)self);
}

static int buffer_export(buffer_object *self, Py_buffer *view, int flags) {
    return PyBuffer_FillInfo(view, (PyObject *)self, self->memory.data,
                             (Py_ssize_t)self->memory.size, false, flags);
}

static PyType_Slot buffer_slots[] = {
    {Py_tp_doc, "The memory of a column."},
    {Py_tp_dealloc, buffer_dealloc},
    {Py_bf_getbuffer, buffer_export},
    {0},
};

PyType_Spec tfpy_buffer_spec = {
    .name = "tfproto._native.ColumnBuffer",
    .basicsize = sizeof(buffer_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = buffer_slots,
};
