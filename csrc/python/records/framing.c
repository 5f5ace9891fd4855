#include "python/records/framing.h"

#include "core/records/framing.h"

typedef TFP_VECTOR(uint8_t) block_buffer;

static int append_frame(block_buffer *block, tfp_crc32c_function *crc, PyObject *item) {
    PyObject *payload = PyObject_CheckBuffer(item)
                            ? Py_NewRef(item)
                            : PyObject_CallMethod(item, "SerializeToString", NULL);
    if (payload == NULL) {
        if (PyErr_ExceptionMatches(PyExc_AttributeError)) {
            PyErr_Format(PyExc_TypeError, "a record must be bytes or a message, not %s",
                         Py_TYPE(item)->tp_name);
        }
        return -1;
    }
    Py_buffer view;
    int status = PyObject_GetBuffer(payload, &view, PyBUF_SIMPLE);
    Py_DECREF(payload);
    if (status < 0) {
        return -1;
    }
    size_t size = (size_t)view.len;
    if (size > TFP_MAX_RECORD_SIZE) {
        PyErr_SetString(PyExc_ValueError, "a record is longer than the limit of 2 GiB");
        status = -1;
    } else if (!TFP_RESERVE(block, size + TFP_RECORD_OVERHEAD)) {
        PyErr_NoMemory();
        status = -1;
    } else {
        tfp_bytes bytes = {size > 0 ? view.buf : block->items, size};
        tfp_frame_record(crc, bytes, block->items + block->count);
        block->count += size + TFP_RECORD_OVERHEAD;
    }
    PyBuffer_Release(&view);
    return status;
}

static PyObject *frame_records(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *items;
    Py_ssize_t enough, count = 0;
    if (!PyArg_ParseTuple(args, "On", &items, &enough)) {
        return NULL;
    }
    if (!PyIter_Check(items)) {
        return PyErr_Format(PyExc_TypeError, "expected an iterator");
    }
    tfp_crc32c_function *crc = tfp_crc32c_select();
    block_buffer block = {0};
    for (; block.count < (size_t)enough; count++) {
        PyObject *item = PyIter_Next(items);
        int status = item ? append_frame(&block, crc, item) : -1;
        Py_XDECREF(item);
        if (status < 0) {
            break;
        }
    }
    PyObject *result = PyErr_Occurred()
                           ? NULL
                           : Py_BuildValue("y#n", block.items ? (const char *)block.items : "",
                                           (Py_ssize_t)block.count, count);
    tfp_free(block.items);
    return result;
}

static PyObject *starts_with_record(PyObject *Py_UNUSED(module), PyObject *args) {
    const uint8_t *data;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &data, &size)) {
        return NULL;
    }
    return PyBool_FromLong(size >= TFP_RECORD_HEADER_SIZE &&
                           tfp_is_record_header(tfp_crc32c_select(), data));
}

static PyObject *unframe_record(PyObject *Py_UNUSED(module), PyObject *args) {
    const uint8_t *data;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &data, &size)) {
        return NULL;
    }
    if (!tfp_is_record(tfp_crc32c_select(), (tfp_bytes){data, (size_t)size})) {
        Py_RETURN_NONE;
    }
    return PyBytes_FromStringAndSize((const char *)data + TFP_RECORD_HEADER_SIZE,
                                     size - TFP_RECORD_OVERHEAD);
}

static PyObject *crc32c(PyObject *Py_UNUSED(module), PyObject *args) {
    const uint8_t *data;
    Py_ssize_t size;
    int portable;
    if (!PyArg_ParseTuple(args, "y#p", &data, &size, &portable)) {
        return NULL;
    }
    tfp_crc32c_function *crc = portable ? tfp_crc32c_portable : tfp_crc32c_select();
    return PyLong_FromUnsignedLong(crc(data, (size_t)size));
}

static PyMethodDef functions[] = {
    {"frame_records", frame_records, METH_VARARGS,
     "frame_records(items, enough, /)\n--\n\n"
     "Frame items from an iterator until they fill `enough` bytes. Returns those and the count."},
    {"starts_with_record", starts_with_record, METH_VARARGS,
     "starts_with_record(data, /)\n--\n\nWhether the bytes begin with a sound record header."},
    {"unframe_record", unframe_record, METH_VARARGS,
     "unframe_record(data, /)\n--\n\nThe payload if the bytes are one sound record, else None."},
    {"crc32c", crc32c, METH_VARARGS,
     "crc32c(data, portable, /)\n--\n\nThe checksum, so that its implementations can be compared."},
    {0},
};

int tfpy_add_framing(PyObject *module) {
    return PyModule_AddFunctions(module, functions);
}
