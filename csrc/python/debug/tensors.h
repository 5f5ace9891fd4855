/* Functions that read serialized tensors and their summaries. */
#ifndef TFP_PYTHON_DEBUG_TENSORS_H
#define TFP_PYTHON_DEBUG_TENSORS_H

#include "python/module.h"

/* A tuple of `count` unaligned int64_t, with None for TFP_UNKNOWN. */
PyObject *tfpy_known_numbers(const void *numbers, size_t count);

int tfpy_add_tensors(PyObject *module);

#endif
