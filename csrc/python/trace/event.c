#include "python/trace/event.h"

#include <structmember.h>

#include "python/message/api.h"
#include "python/trace/stats.h"

enum {
    PADDING = 24,      /* what tfp_next_event_stat may read beyond the event's bytes */
    SMALL_EVENT = 112, /* with its padding. Every Event has room for one, so it can be reused. */
};

typedef struct {
    PyObject_VAR_HEAD /* its size is the room in `bytes` */
    tfpy_line *line;
    /* Loops nearly always read these two, and the interpreter reads a slot without a call. */
    PyObject *name, *duration_ps;
    int64_t start, duration;
    uint64_t offset; /* of `bytes`, in the file */
    uint32_t metadata;
    uint32_t stats, size; /* within `bytes` */
    uint8_t bytes[];
} event_object;

static size_t room_for(const tfp_event *event) {
    return TFP_MAX(event->end - event->begin + (size_t)PADDING, SMALL_EVENT);
}

/* Leaves the event as it was if it fails. */
TFP_INLINE bool fill(event_object *self, const tfp_batch *batch, const tfp_event *event) {
    PyObject *name = tfpy_event_name(&self->line->plane->data->names, event->metadata);
    PyObject *duration_ps = name ? PyLong_FromLongLong(event->duration) : NULL;
    if (duration_ps == NULL) {
        return false;
    }
    Py_XSETREF(self->name, Py_NewRef(name));
    Py_XSETREF(self->duration_ps, duration_ps);
    self->start = event->start;
    self->duration = event->duration;
    self->offset = tfp_batch_offset(batch, event);
    self->metadata = event->metadata;
    self->stats = event->stats - event->begin;
    self->size = event->end - event->begin;
    memcpy(self->bytes, batch->bytes.items + event->begin, self->size + (size_t)PADDING);
    return true;
}

PyObject *tfpy_new_event(tfpy_line *line, const tfp_batch *batch, size_t row) {
    const tfp_event *event = &batch->events.items[row];
    PyTypeObject *type = tfpy_type(line->plane->data->file->state, TFPY_EVENT_TYPE);
    event_object *self = PyObject_NewVar(event_object, type, (Py_ssize_t)room_for(event));
    if (self == NULL) {
        return NULL;
    }
    self->line = (tfpy_line *)Py_NewRef(line);
    self->name = self->duration_ps = NULL;
    if (!fill(self, batch, event)) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

PyObject *tfpy_recycle_event(PyObject **spare, tfpy_line *line, const tfp_batch *batch,
                             size_t row) {
    const tfp_event *event = &batch->events.items[row];
    event_object *self = (event_object *)*spare;
    if (TFP_LIKELY(self != NULL && Py_REFCNT(self) == 1 && self->line == line &&
                   (size_t)Py_SIZE(self) >= room_for(event))) {
        return fill(self, batch, event) ? Py_NewRef(self) : NULL;
    }
    PyObject *made = tfpy_new_event(line, batch, row);
    if (made != NULL) {
        Py_XSETREF(*spare, Py_NewRef(made));
    }
    return made;
}

static void event_dealloc(event_object *self) {
    Py_XDECREF(self->name);
    Py_XDECREF(self->duration_ps);
    Py_DECREF(self->line);
    tfpy_free_instance((PyObject *)self);
}

static tfpy_plane_data *data_of(const event_object *self) {
    return self->line->plane->data;
}

static tfp_bytes bytes_of(const event_object *self) {
    return (tfp_bytes){self->bytes, self->size};
}

static tfpy_identity identify(PyObject *object) {
    const event_object *event = (event_object *)object;
    return (tfpy_identity){data_of(event)->file, event->offset};
}

static PyObject *event_compare(PyObject *self, PyObject *other, int operation) {
    return Py_IS_TYPE(other, Py_TYPE(self))
               ? tfpy_compare_identities(identify(self), identify(other), operation)
               : Py_NewRef(Py_NotImplemented);
}

static Py_hash_t event_hash(PyObject *self) {
    return tfpy_hash_identity(identify(self));
}

static PyObject *event_get_display_name(event_object *self, void *Py_UNUSED(closure)) {
    return Py_XNewRef(tfpy_event_display_name(&data_of(self)->names, self->metadata));
}

static PyObject *event_get_start(event_object *self, void *Py_UNUSED(closure)) {
    return self->start == TFP_NO_TIME ? Py_NewRef(Py_None) : PyLong_FromLongLong(self->start);
}

static PyObject *event_get_end(event_object *self, void *Py_UNUSED(closure)) {
    return self->start == TFP_NO_TIME ? Py_NewRef(Py_None)
                                      : PyLong_FromLongLong(self->start + self->duration);
}

static PyObject *event_get_occurrences(event_object *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLongLong(self->start == TFP_NO_TIME ? tfp_event_occurrences(bytes_of(self))
                                                          : 1);
}

static PyObject *event_get_stats(event_object *self, void *Py_UNUSED(closure)) {
    tfp_reader fields = {self->bytes + self->stats, self->bytes + bytes_of(self).size};
    tfpy_plane_data *data = data_of(self);
    bool is_malformed = false;
    PyObject *stats = tfpy_stats_of_event(&data->names, self->metadata, fields, &is_malformed);
    if (is_malformed) {
        tfp_error error;
        tfp_fail_data(&error, self->offset, tfp_malformed_stat);
        return tfpy_trace_file_raise(data->file, &error);
    }
    return stats;
}

static PyObject *event_get_plane(event_object *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(self->line->plane);
}

static PyObject *event_repr(event_object *self) {
    PyObject *name = event_get_display_name(self, NULL);
    if (name == NULL) {
        return NULL;
    }
    bool has_time = self->start != TFP_NO_TIME;
    PyObject *text = PyUnicode_FromFormat(
        "<Event %.100R %s=%lld duration_ps=%lld>", name, has_time ? "start_ps" : "occurrences",
        (long long)(has_time ? self->start : tfp_event_occurrences(bytes_of(self))),
        (long long)self->duration);
    Py_DECREF(name);
    return text;
}

static PyObject *event_to_message(event_object *self, PyObject *Py_UNUSED(ignored)) {
    tfpy_trace_file *file = data_of(self)->file;
    if (file->event_class == NULL) {
        file->event_class = tfpy_find_message_class(file->state, "tensorflow.profiler.XEvent");
    }
    const tfpy_message_class *cls = file->event_class;
    return cls ? tfpy_message_from_wire(cls, bytes_of(self), file->path, self->offset) : NULL;
}

static PyMethodDef event_methods[] = {
    {"to_message", (PyCFunction)event_to_message, METH_NOARGS,
     "to_message($self, /)\n--\n\nA new XEvent, as it is stored: its ids are not resolved."},
    {0},
};

static PyMemberDef event_members[] = {
    {"name", T_OBJECT_EX, offsetof(event_object, name), READONLY,
     "The name. For a TPU op it is the whole HLO text."},
    {"duration_ps", T_OBJECT_EX, offsetof(event_object, duration_ps), READONLY,
     "The duration in picoseconds. For an aggregated event, the sum over its occurrences."},
    {"line", T_OBJECT_EX, offsetof(event_object, line), READONLY, "The Line that holds it."},
    {0},
};

static PyGetSetDef event_getset[] = {
    {"display_name", (getter)event_get_display_name, NULL, "The label, or else the name.", NULL},
    {"start_ps", (getter)event_get_start, NULL,
     "Picoseconds from the trace's origin, or None for an aggregated event.", NULL},
    {"end_ps", (getter)event_get_end, NULL, "start_ps + duration_ps, or None.", NULL},
    {"occurrences", (getter)event_get_occurrences, NULL, "1, unless it is aggregated.", NULL},
    {"stats", (getter)event_get_stats, NULL,
     "A new dict of its stats and its metadata's. Its own win, and of repeats the last.", NULL},
    {"plane", (getter)event_get_plane, NULL, "The Plane that holds it.", NULL},
    {0},
};

static PyType_Slot event_slots[] = {
    {Py_tp_doc, "A read-only view of one event, with its names resolved."},
    {Py_tp_dealloc, event_dealloc},
    {Py_tp_richcompare, event_compare},
    {Py_tp_hash, event_hash},
    {Py_tp_repr, event_repr},
    {Py_tp_methods, event_methods},
    {Py_tp_members, event_members},
    {Py_tp_getset, event_getset},
    {0},
};

PyType_Spec tfpy_event_spec = {
    .name = "tfproto.Event",
    .basicsize = sizeof(event_object),
    .itemsize = 1,
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = event_slots,
};
