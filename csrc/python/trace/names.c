#include "python/trace/names.h"

#include "python/trace/values.h"

bool tfpy_names_allocate(tfpy_names *names, const tfp_metadata *metadata) {
    tfpy_event_names *events =
        tfp_alloc_zeroed((size_t)metadata->event_ids.count + 1, sizeof *events);
    PyObject **stats = tfp_alloc_zeroed((size_t)metadata->stat_ids.count + 1, sizeof(PyObject *));
    if (events == NULL || stats == NULL) {
        tfp_free(events);
        tfp_free((void *)stats);
        return false;
    }
    *names = (tfpy_names){metadata, names->texts, events, stats};
    return true;
}

void tfpy_names_free(tfpy_names *names) {
    for (size_t i = 0; names->events != NULL && i <= names->metadata->event_ids.count; i++) {
        tfpy_event_names *event = &names->events[i];
        Py_XDECREF(event->name);
        Py_XDECREF(event->display_name);
        if (event->precedent != NULL) {
            Py_DECREF(event->precedent->dict);
            tfp_free(event->precedent);
        }
    }
    for (size_t i = 0; names->stats != NULL && i <= names->metadata->stat_ids.count; i++) {
        Py_XDECREF(names->stats[i]);
    }
    tfp_free(names->events);
    tfp_free((void *)names->stats);
    Py_XDECREF(names->texts);
}

PyObject *tfpy_make_name(const tfpy_names *names, PyObject **cache, tfp_value text) {
    PyObject *made = tfpy_text(tfp_value_bytes(text));
    if (made != NULL) {
        *cache = Py_XNewRef(PyDict_SetDefault(names->texts, made, made));
        Py_DECREF(made);
    }
    return *cache;
}
