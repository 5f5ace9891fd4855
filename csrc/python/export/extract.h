/* Extract: the parts of a saved plane, which has the selected events and the metadata in use. */
#ifndef TFP_PYTHON_EXPORT_EXTRACT_H
#define TFP_PYTHON_EXPORT_EXTRACT_H

#include "python/module.h"

extern PyType_Spec tfpy_extract_spec;

#endif
