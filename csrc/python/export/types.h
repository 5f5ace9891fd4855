#ifndef TFP_PYTHON_EXPORT_TYPES_H
#define TFP_PYTHON_EXPORT_TYPES_H

#include "python/module.h"

/* The module's Py_mod_exec step for exports and plots. */
int tfpy_add_exports(PyObject *module);

#endif
