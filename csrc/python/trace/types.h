/* The module's Py_mod_exec step for traces. */
#ifndef TFP_PYTHON_TRACE_TYPES_H
#define TFP_PYTHON_TRACE_TYPES_H

#include "python/module.h"

int tfpy_add_traces(PyObject *module);

#endif
