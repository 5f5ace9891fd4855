/* Line: a line as a selection sees it. */
#ifndef TFP_PYTHON_TRACE_LINE_H
#define TFP_PYTHON_TRACE_LINE_H

#include "python/trace/plane.h"

typedef struct {
    PyObject_HEAD
    tfpy_plane *plane;
    size_t number; /* in the plane's index */
} tfpy_line;

extern PyType_Spec tfpy_line_spec;

static inline const tfp_line *tfpy_line_header(const tfpy_line *line) {
    return &line->plane->data->index.lines.items[line->number];
}

tfpy_line *tfpy_new_line(tfpy_plane *plane, size_t number);

#endif
