#include "python/trace/plane_data.h"

#include <structmember.h>

#include "python/trace/values.h"

static bool begin_loading(tfpy_call *call, const tfpy_plane_data *data) {
    return tfpy_trace_file_fetch(data->file, tfpy_plane_header(data)->range) &&
           tfpy_call_begin(call, data->file);
}

bool tfpy_load_index(tfpy_plane_data *data) {
    if (data->has_index || !tfpy_plane_header(data)->has_lines) {
        return true;
    }
    tfpy_call call;
    if (!begin_loading(&call, data)) {
        return false;
    }
    tfp_index index = {0};
    bool ok =
        tfpy_call_end(&call, tfp_index_build(&index, &data->file->source, &data->file->outline,
                                             data->number, &call.control, &call.error));
    if (ok && !data->has_index) {
        data->index = index;
        data->has_index = true;
    } else {
        tfp_index_free(&index);
    }
    return ok;
}

/* Takes over `metadata` if it succeeds. */
static bool install_metadata(tfpy_plane_data *data, const tfp_metadata *metadata) {
    tfpy_event_objects *event_objects =
        tfp_alloc_zeroed((size_t)metadata->event_ids.count + 1, sizeof *event_objects);
    PyObject **stat_names = tfp_alloc_zeroed((size_t)metadata->stat_ids.count + 1, sizeof(void *));
    if (event_objects == NULL || stat_names == NULL) {
        tfp_free(event_objects);
        tfp_free((void *)stat_names);
        PyErr_NoMemory();
        return false;
    }
    data->metadata = *metadata;
    data->event_objects = event_objects;
    data->stat_names = stat_names;
    data->has_metadata = true;
    return true;
}

bool tfpy_load_metadata(tfpy_plane_data *data) {
    if (data->has_metadata) {
        return true;
    }
    tfpy_call call;
    if (!begin_loading(&call, data)) {
        return false;
    }
    tfp_metadata metadata = {0};
    bool ok = tfpy_call_end(&call, tfp_metadata_read(&metadata, &data->file->source,
                                                     tfpy_plane_header(data)->range, &call.control,
                                                     &call.error));
    if (!ok || data->has_metadata || !install_metadata(data, &metadata)) {
        tfp_metadata_free(&metadata);
        return !PyErr_Occurred();
    }
    return metadata.ignored_entries == 0 ||
           PyErr_WarnFormat(data->file->state->objects[TFPY_DATA_WARNING], 1,
                            "plane %R has %zu metadata entries with unknown fields, whose names "
                            "were skipped, as protobuf skips them",
                            data->name, metadata.ignored_entries) == 0;
}

bool tfpy_load_plane(tfpy_plane_data *data, tfp_plane *plane) {
    *plane = (tfp_plane){&data->file->source, &data->index, &data->metadata, data->file->alignment};
    return tfpy_load_index(data) && tfpy_load_metadata(data);
}

/* A borrowed reference. Making a str runs no Python code, so no other thread can slip in. */
static PyObject *cached_text(PyObject **cache, tfp_value text) {
    if (TFP_UNLIKELY(*cache == NULL)) {
        *cache = tfpy_text(tfp_value_bytes(text));
    }
    return *cache;
}

PyObject *tfpy_event_name(tfpy_plane_data *data, uint32_t position) {
    return Py_XNewRef(
        cached_text(&data->event_objects[position].name, data->metadata.names[position]));
}

PyObject *tfpy_event_display_name(tfpy_plane_data *data, uint32_t position) {
    tfp_value text = data->metadata.display_names[position];
    return text.data == data->metadata.names[position].data
               ? tfpy_event_name(data, position)
               : Py_XNewRef(cached_text(&data->event_objects[position].display_name, text));
}

/* A borrowed reference. */
static PyObject *stat_name(tfpy_plane_data *data, uint32_t position) {
    return cached_text(&data->stat_names[position], data->metadata.stat_names[position]);
}

static PyObject *stat_value(tfpy_plane_data *data, tfp_value value) {
    if (value.kind != TFP_REFERENCE) {
        return tfpy_from_value(value);
    }
    return Py_XNewRef(stat_name(data, tfp_ids_find(&data->metadata.stat_ids, (int64_t)value.bits)));
}

static bool set_stat(tfpy_plane_data *data, PyObject *dict, tfp_stat stat) {
    PyObject *name = stat_name(data, tfp_ids_find(&data->metadata.stat_ids, stat.id));
    PyObject *value = name ? stat_value(data, stat.value) : NULL;
    bool ok = value != NULL && PyDict_SetItem(dict, name, value) == 0;
    Py_XDECREF(value);
    return ok;
}

static PyObject *dict_of_stats(tfpy_plane_data *data, const tfp_stat *stats, tfp_stat_span span) {
    PyObject *dict = PyDict_New();
    for (size_t i = span.first; dict != NULL && i < span.first + span.count; i++) {
        if (!set_stat(data, dict, stats[i])) {
            Py_CLEAR(dict);
        }
    }
    return dict;
}

static PyObject *copy_shared_stats(tfpy_plane_data *data, uint32_t position) {
    tfp_stat_span span = data->metadata.event_stats[position];
    if (span.count == 0) {
        return PyDict_New();
    }
    PyObject **cache = &data->event_objects[position].stats;
    if (*cache == NULL) {
        PyObject *made = dict_of_stats(data, data->metadata.shared_stats.items, span);
        if (made == NULL || *cache != NULL) { /* a garbage collection lets other threads run */
            return made;
        }
        *cache = made;
    }
    return PyDict_Copy(*cache);
}

PyObject *tfpy_stats_of_event(tfpy_plane_data *data, uint32_t position, tfp_reader fields,
                              uint64_t offset) {
    PyObject *dict = copy_shared_stats(data, position);
    tfp_stat stat;
    tfp_stat_step step = TFP_STAT_END;
    while (dict != NULL && (step = tfp_next_event_stat(&fields, &stat)) == TFP_STAT_FOUND) {
        if (!set_stat(data, dict, stat)) {
            Py_CLEAR(dict);
        }
    }
    if (step == TFP_STAT_MALFORMED) {
        Py_XDECREF(dict);
        tfp_error error;
        tfp_fail_data(&error, offset, tfp_malformed_stat);
        return tfpy_raise(data->file->state, &error, data->file->path);
    }
    return dict;
}

PyObject *tfpy_plane_stats(tfpy_plane_data *data) {
    if (!tfpy_load_metadata(data)) {
        return NULL;
    }
    tfp_stat_span all = {0, data->metadata.plane_stats.count};
    return dict_of_stats(data, data->metadata.plane_stats.items, all);
}

static PyObject *data_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
    tfpy_trace_file *file;
    Py_ssize_t number;
    PyTypeObject *file_type = tfpy_type(PyType_GetModuleState(type), TFPY_TRACE_FILE_TYPE);
    if (!PyArg_ParseTuple(args, "O!n", file_type, &file, &number)) {
        return NULL;
    }
    if ((size_t)number >= file->outline.planes.count) {
        return PyErr_Format(PyExc_IndexError, "plane number out of range");
    }
    tfpy_plane_data *self = (tfpy_plane_data *)type->tp_alloc(type, 0);
    if (self == NULL) {
        return NULL;
    }
    self->file = (tfpy_trace_file *)Py_NewRef(file);
    self->number = (size_t)number;
    self->name = tfpy_text(tfp_slice_bytes(&file->outline.texts, tfpy_plane_header(self)->name));
    if (self->name == NULL) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static void data_dealloc(tfpy_plane_data *self) {
    for (size_t i = 0; self->has_metadata && i <= self->metadata.event_ids.count; i++) {
        Py_XDECREF(self->event_objects[i].name);
        Py_XDECREF(self->event_objects[i].display_name);
        Py_XDECREF(self->event_objects[i].stats);
    }
    for (size_t i = 0; self->has_metadata && i <= self->metadata.stat_ids.count; i++) {
        Py_XDECREF(self->stat_names[i]);
    }
    tfp_free(self->event_objects);
    tfp_free((void *)self->stat_names);
    tfp_metadata_free(&self->metadata);
    tfp_index_free(&self->index);
    Py_XDECREF(self->name);
    Py_DECREF(self->file);
    tfpy_free_instance((PyObject *)self);
}

static PyObject *describe_line(void *context, size_t i) {
    const tfp_index *index = context;
    const tfp_line *line = &index->lines.items[i];
    return Py_BuildValue("NLLK", tfpy_text(tfp_slice_bytes(&index->texts, line->name)),
                         (long long)line->id, (long long)line->timestamp_ns,
                         (unsigned long long)line->event_count);
}

static PyObject *data_lines(tfpy_plane_data *self, PyObject *Py_UNUSED(ignored)) {
    return tfpy_load_index(self)
               ? tfpy_list_of(self->index.lines.count, describe_line, &self->index)
               : NULL;
}

static PyObject *list_by_metadata(tfpy_plane_data *self, PyObject *(*item)(void *, size_t)) {
    return tfpy_load_metadata(self)
               ? tfpy_list_of((size_t)self->metadata.event_ids.count + 1, item, self)
               : NULL;
}

static PyObject *name_at(void *context, size_t i) {
    return tfpy_event_name(context, (uint32_t)i);
}

static PyObject *display_name_at(void *context, size_t i) {
    return tfpy_event_display_name(context, (uint32_t)i);
}

static PyObject *shared_stats_at(void *context, size_t i) {
    return copy_shared_stats(context, (uint32_t)i);
}

static PyObject *event_id_at(void *context, size_t i) {
    const tfp_ids *ids = &((tfpy_plane_data *)context)->metadata.event_ids;
    return i < ids->count ? PyLong_FromLongLong((int64_t)ids->ids[i]) : Py_NewRef(Py_None);
}

static PyObject *stat_name_at(void *context, size_t i) {
    return Py_XNewRef(stat_name(context, (uint32_t)i));
}

static PyObject *data_names(tfpy_plane_data *self, PyObject *Py_UNUSED(ignored)) {
    return list_by_metadata(self, name_at);
}

static PyObject *data_display_names(tfpy_plane_data *self, PyObject *Py_UNUSED(ignored)) {
    return list_by_metadata(self, display_name_at);
}

static PyObject *data_shared_stats(tfpy_plane_data *self, PyObject *Py_UNUSED(ignored)) {
    return list_by_metadata(self, shared_stats_at);
}

static PyObject *data_event_ids(tfpy_plane_data *self, PyObject *Py_UNUSED(ignored)) {
    return list_by_metadata(self, event_id_at);
}

static PyObject *data_stat_names(tfpy_plane_data *self, PyObject *Py_UNUSED(ignored)) {
    return tfpy_load_metadata(self)
               ? tfpy_list_of((size_t)self->metadata.stat_ids.count + 1, stat_name_at, self)
               : NULL;
}

static PyObject *data_stats(tfpy_plane_data *self, PyObject *Py_UNUSED(ignored)) {
    return tfpy_plane_stats(self);
}

static PyObject *data_get_has_lines(tfpy_plane_data *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(tfpy_plane_header(self)->has_lines);
}

static PyObject *data_get_size(tfpy_plane_data *self, void *Py_UNUSED(closure)) {
    return PyLong_FromUnsignedLongLong(tfp_range_size(tfpy_plane_header(self)->range));
}

static PyObject *data_get_first_timestamp(tfpy_plane_data *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(tfpy_plane_header(self)->first_timestamp_ns);
}

static PyMethodDef data_methods[] = {
    {"lines", (PyCFunction)data_lines, METH_NOARGS, NULL},
    {"names", (PyCFunction)data_names, METH_NOARGS, NULL},
    {"display_names", (PyCFunction)data_display_names, METH_NOARGS, NULL},
    {"shared_stats", (PyCFunction)data_shared_stats, METH_NOARGS, NULL},
    {"event_ids", (PyCFunction)data_event_ids, METH_NOARGS, NULL},
    {"stat_names", (PyCFunction)data_stat_names, METH_NOARGS, NULL},
    {"stats", (PyCFunction)data_stats, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef data_members[] = {
    {"file", T_OBJECT_EX, offsetof(tfpy_plane_data, file), READONLY, NULL},
    {"name", T_OBJECT_EX, offsetof(tfpy_plane_data, name), READONLY, NULL},
    {"number", T_PYSSIZET, offsetof(tfpy_plane_data, number), READONLY, NULL},
    {0},
};

static PyGetSetDef data_getset[] = {
    {"has_lines", (getter)data_get_has_lines, NULL, NULL, NULL},
    {"size", (getter)data_get_size, NULL, NULL, NULL},
    {"first_timestamp_ns", (getter)data_get_first_timestamp, NULL, NULL, NULL},
    {0},
};

static PyType_Slot data_slots[] = {
    {Py_tp_doc, "The index and the metadata of one plane."},
    {Py_tp_new, data_new},
    {Py_tp_dealloc, data_dealloc},
    {Py_tp_methods, data_methods},
    {Py_tp_members, data_members},
    {Py_tp_getset, data_getset},
    {0},
};

PyType_Spec tfpy_plane_data_spec = {
    .name = "tfproto._native.PlaneData",
    .basicsize = sizeof(tfpy_plane_data),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = data_slots,
};
