/* Event: it holds a copy of its own bytes, so keeping one keeps no block alive. */
#ifndef TFP_PYTHON_TRACE_EVENT_H
#define TFP_PYTHON_TRACE_EVENT_H

#include "python/trace/line.h"

extern PyType_Spec tfpy_event_spec;

/* Runs no Python code before it has read all that it needs from the batch. */
PyObject *tfpy_new_event(tfpy_line *line, const tfp_batch *batch, size_t row);

/* The same, in the object `*spare` if nothing else refers to it, as zip() does with its tuple.
 * `*spare` is a strong reference or NULL, and ends as one to the result. */
PyObject *tfpy_recycle_event(PyObject **spare, tfpy_line *line, const tfp_batch *batch, size_t row);

#endif
