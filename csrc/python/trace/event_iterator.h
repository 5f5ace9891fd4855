/* Iterates over the events of one line, or of the Planes that another iterator yields. */
#ifndef TFP_PYTHON_TRACE_EVENT_ITERATOR_H
#define TFP_PYTHON_TRACE_EVENT_ITERATOR_H

#include "python/trace/line.h"

extern PyType_Spec tfpy_event_iterator_spec;

PyObject *tfpy_iterate_line(tfpy_line *line);

#endif
