/* Groups: totals by key, gathered from the planes of a host. One thread uses it at a time. */
#ifndef TFP_PYTHON_TRACE_GROUPS_H
#define TFP_PYTHON_TRACE_GROUPS_H

#include "python/module.h"

extern PyType_Spec tfpy_groups_spec;

#endif
