/* Event: it holds a copy of its own bytes, so keeping one keeps no block alive. */
#ifndef TFP_PYTHON_TRACE_EVENT_H
#define TFP_PYTHON_TRACE_EVENT_H

#include "python/trace/line.h"

extern PyType_Spec tfpy_event_spec;

/* Runs no Python code before it has read all that it needs from the batch. */
PyObject *tfpy_new_event(tfpy_line *line, const tfp_batch *batch, size_t row);

#endif
