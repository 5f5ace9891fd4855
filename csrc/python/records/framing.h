/* Functions on single records. */
#ifndef TFP_PYTHON_RECORDS_FRAMING_H
#define TFP_PYTHON_RECORDS_FRAMING_H

#include "python/module.h"

int tfpy_add_framing(PyObject *module);

#endif
