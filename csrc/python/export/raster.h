/* paint_line(): a line of a scan as rows of pixels. */
#ifndef TFP_PYTHON_EXPORT_RASTER_H
#define TFP_PYTHON_EXPORT_RASTER_H

#include "python/module.h"

PyObject *tfpy_paint_line(PyObject *module, PyObject *args);

#endif
