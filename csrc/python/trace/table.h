/* Table: columns filled from any number of planes. One thread uses it at a time. */
#ifndef TFP_PYTHON_TRACE_TABLE_H
#define TFP_PYTHON_TRACE_TABLE_H

#include "python/module.h"

extern PyType_Spec tfpy_table_spec;

#endif
