/* TensorScan: the core's scan of executions or graph traces. */
#ifndef TFP_PYTHON_DEBUG_SCAN_H
#define TFP_PYTHON_DEBUG_SCAN_H

#include "python/module.h"

int tfpy_add_tensor_scan(PyObject *module);

#endif
