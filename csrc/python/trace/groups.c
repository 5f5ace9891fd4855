#include "python/trace/groups.h"

#include "core/trace/aggregate.h"
#include "core/trace/cover.h"
#include "python/trace/analysis.h"
#include "python/trace/scan.h"
#include "python/trace/specs.h"
#include "python/trace/values.h"

typedef struct {
    PyObject_HEAD
    tfp_groups groups;
    tfp_measures measures;
    tfp_cover cover;
    tfp_dictionary **dictionaries; /* by key */
} groups_object;

typedef enum {
    COUNT,
    TOTAL,
    SELF,
    MIN,
    MAX,
    FIRST_START,
    LAST_STOP,
    MEASURE_COUNT
} measure;

static PyObject *groups_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"width", "self_time", "extent", NULL};
    Py_ssize_t width;
    int self_time = false;
    int extent = false;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "n|$pp", keywords, &width, &self_time,
                                     &extent)) {
        return NULL;
    }
    if ((size_t)width > TFP_MAX_KEYS) {
        return PyErr_Format(PyExc_ValueError, "cannot group by over %d keys", TFP_MAX_KEYS);
    }
    groups_object *self = (groups_object *)type->tp_alloc(type, 0);
    if (self == NULL) {
        return NULL;
    }
    self->groups.width = (size_t)width;
    self->measures = (tfp_measures){self_time, extent};
    self->dictionaries = tfpy_new_dictionaries((size_t)width);
    if (self->dictionaries == NULL) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static void groups_dealloc(groups_object *self) {
    tfpy_free_dictionaries(self->dictionaries, self->groups.width);
    tfp_groups_free(&self->groups);
    tfp_cover_free(&self->cover);
    tfpy_free_instance((PyObject *)self);
}

typedef bool (*adder)(groups_object *self, const tfp_scan *scan, const tfp_columns *keys,
                      tfpy_call *call);

static bool add_totals(groups_object *self, const tfp_scan *scan, const tfp_columns *keys,
                       tfpy_call *call) {
    return tfp_aggregate(&self->groups, scan, keys, self->measures, &call->control, &call->error);
}

static bool add_times(groups_object *self, const tfp_scan *scan, const tfp_columns *keys,
                      tfpy_call *call) {
    return tfp_cover_add(&self->cover, &self->groups, scan, keys, &call->control, &call->error);
}

static PyObject *add_scan(groups_object *self, PyObject *args, adder add) {
    tfpy_scan *scan;
    PyObject *specs;
    PyTypeObject *scan_type = tfpy_type(tfpy_state_of((PyObject *)self), TFPY_SCAN_TYPE);
    if (!PyArg_ParseTuple(args, "O!O", scan_type, &scan, &specs)) {
        return NULL;
    }
    PyObject *owners = PyList_New(0);
    tfp_columns keys = {.plane = scan->scan.plane};
    tfpy_call call;
    bool ok = owners != NULL &&
              tfpy_build_columns(&keys, specs, self->dictionaries, self->groups.width, owners) &&
              tfpy_call_begin(&call, scan->data->file) &&
              tfpy_call_end(&call, add(self, &scan->scan, &keys, &call));
    tfp_columns_free(&keys);
    Py_XDECREF(owners);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *groups_add(groups_object *self, PyObject *args) {
    return add_scan(self, args, add_totals);
}

static PyObject *groups_cover(groups_object *self, PyObject *args) {
    return add_scan(self, args, add_times);
}

static PyObject *take_spans_at(void *context, size_t group) {
    tfp_span_list *list = &((tfp_cover *)context)->items[group];
    PyObject *set = tfp_spans_unite(list) ? tfpy_from_spans(list) : PyErr_NoMemory();
    tfp_free(list->items);
    *list = (tfp_span_list){0};
    return set;
}

static PyObject *groups_take_spans(groups_object *self, PyObject *Py_UNUSED(ignored)) {
    return tfpy_list_of(self->cover.count, take_spans_at, &self->cover);
}

/* One column of the result. */
typedef struct {
    const groups_object *owner;
    size_t position;   /* a key, or a measure */
    PyObject *strings; /* for a key: its dictionary, as a list */
} column_reader;

static PyObject *string_at(void *context, size_t code) {
    return tfpy_from_value(tfp_dictionary_value(context, (uint32_t)code));
}

static PyObject *key_at(void *context, size_t group) {
    const column_reader *column = context;
    tfp_cell cell = tfp_key_cell(tfp_groups_key(&column->owner->groups, group), column->position);
    return tfp_is_string(cell.kind)
               ? Py_NewRef(PyList_GET_ITEM(column->strings, (Py_ssize_t)cell.bits))
               : tfpy_from_value((tfp_value){cell.kind, cell.bits, NULL});
}

static PyObject *integer_if(bool is_known, int64_t value) {
    return is_known ? PyLong_FromLongLong(value) : Py_NewRef(Py_None);
}

static PyObject *measure_at(void *context, size_t group) {
    const column_reader *column = context;
    const tfp_totals *totals = &column->owner->groups.totals.items[group];
    bool has_extent = totals->first_start <= totals->last_stop;
    tfp_sum sum = totals->total;
    switch (column->position) {
    case COUNT:
        sum = totals->extra_occurrences;
        tfp_sum_merge(&sum, (tfp_sum){totals->event_count, 0});
        return tfpy_from_sum(sum);
    case TOTAL:
        return tfpy_from_sum(sum);
    case SELF:
        tfp_sum_subtract(&sum, totals->covered);
        return tfpy_from_sum(sum);
    case MIN:
        return integer_if(!totals->min_is_unknown, totals->min);
    case MAX:
        return integer_if(!totals->max_is_unknown, totals->max);
    case FIRST_START:
        return integer_if(has_extent, totals->first_start);
    default:
        return integer_if(has_extent, totals->last_stop);
    }
}

static PyObject *key_column(void *context, size_t position) {
    const groups_object *self = context;
    tfp_dictionary *dictionary = self->dictionaries[position];
    column_reader column = {self, position,
                            tfpy_list_of(tfp_dictionary_size(dictionary), string_at, dictionary)};
    PyObject *keys =
        column.strings ? tfpy_list_of(self->groups.totals.count, key_at, &column) : NULL;
    Py_XDECREF(column.strings);
    return keys;
}

static PyObject *measure_column(void *context, size_t position) {
    const groups_object *self = context;
    column_reader column = {self, position, NULL};
    return tfpy_list_of(self->groups.totals.count, measure_at, &column);
}

static PyObject *groups_keys(groups_object *self, PyObject *Py_UNUSED(ignored)) {
    return tfpy_list_of(self->groups.width, key_column, self);
}

static PyObject *groups_measures(groups_object *self, PyObject *Py_UNUSED(ignored)) {
    return tfpy_list_of(MEASURE_COUNT, measure_column, self);
}

static PyMethodDef groups_methods[] = {
    {"add", (PyCFunction)groups_add, METH_VARARGS, NULL},
    {"cover", (PyCFunction)groups_cover, METH_VARARGS, NULL},
    {"take_spans", (PyCFunction)groups_take_spans, METH_NOARGS, NULL},
    {"keys", (PyCFunction)groups_keys, METH_NOARGS, NULL},
    {"measures", (PyCFunction)groups_measures, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot groups_slots[] = {
    {Py_tp_doc, "Totals by key."},
    {Py_tp_new, groups_new},
    {Py_tp_dealloc, groups_dealloc},
    {Py_tp_methods, groups_methods},
    {0},
};

PyType_Spec tfpy_groups_spec = {
    .name = "tfproto._native.Groups",
    .basicsize = sizeof(groups_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = groups_slots,
};
