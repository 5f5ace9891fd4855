/* The selected part of a line or a plane, as a message. */
#ifndef TFP_PYTHON_EXPORT_MESSAGES_H
#define TFP_PYTHON_EXPORT_MESSAGES_H

#include "python/trace/line.h"

/* These have the signature of a method without arguments. */
PyObject *tfpy_line_to_message(tfpy_line *line, PyObject *ignored);
PyObject *tfpy_plane_to_message(tfpy_plane *plane, PyObject *ignored);

#endif
