/* Plane: a plane as a selection sees it. */
#ifndef TFP_PYTHON_TRACE_PLANE_H
#define TFP_PYTHON_TRACE_PLANE_H

#include "python/trace/scan.h"

typedef struct {
    PyObject_HEAD
    tfpy_plane_data *data;
    tfpy_scan *scan; /* for a whole plane, NULL until events are read */
} tfpy_plane;

extern PyType_Spec tfpy_plane_spec;

/* A borrowed reference, or NULL with an exception. */
tfpy_scan *tfpy_plane_scan(tfpy_plane *plane);

/* A filter on events also hides the lines that it leaves empty. Needs the rows numbered. */
bool tfpy_shows_line(const tfpy_scan *scan, size_t line);

/* Views are equal when they show the same bytes of the same open file. */
typedef struct {
    const tfpy_trace_file *file;
    uint64_t offset;
} tfpy_identity;

PyObject *tfpy_compare_identities(tfpy_identity a, tfpy_identity b, int operation);
Py_hash_t tfpy_hash_identity(tfpy_identity identity);

#endif
