/* Buffer: lends memory that the core made to NumPy or Arrow, without a copy. */
#ifndef TFP_PYTHON_TRACE_BUFFER_H
#define TFP_PYTHON_TRACE_BUFFER_H

#include "python/module.h"

#include "core/trace/array.h"

extern PyType_Spec tfpy_buffer_spec;

/* Takes over `memory`, even if it fails. NULL data gives a MemoryError. */
PyObject *tfpy_new_buffer(const tfpy_state *state, tfp_owned memory);

#endif
