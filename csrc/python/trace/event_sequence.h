/* The type of Line.events. */
#ifndef TFP_PYTHON_TRACE_EVENT_SEQUENCE_H
#define TFP_PYTHON_TRACE_EVENT_SEQUENCE_H

#include "python/trace/line.h"

extern PyType_Spec tfpy_event_sequence_spec;

PyObject *tfpy_new_event_sequence(tfpy_line *line);

#endif
