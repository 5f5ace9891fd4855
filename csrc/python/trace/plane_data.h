/* PlaneData: what has been loaded of one plane, whatever the selection.
 *
 * Parts load on first use, without the GIL. If threads race, the first to finish installs its
 * result and the others drop theirs, so what is installed never changes and needs no lock. */
#ifndef TFP_PYTHON_TRACE_PLANE_DATA_H
#define TFP_PYTHON_TRACE_PLANE_DATA_H

#include "python/trace/file.h"

/* The Python objects for one metadata position. Each is NULL until it is first needed. */
typedef struct {
    PyObject *name, *display_name, *stats;
} tfpy_event_objects;

typedef struct {
    PyObject_HEAD
    tfpy_trace_file *file;
    size_t number; /* among the file's planes */
    PyObject *name;
    bool has_index, has_metadata;
    tfp_index index;
    tfp_metadata metadata;
    tfpy_event_objects *event_objects; /* by metadata position */
    PyObject **stat_names;             /* by stat position */
} tfpy_plane_data;

extern PyType_Spec tfpy_plane_data_spec;

static inline const tfp_plane_header *tfpy_plane_header(const tfpy_plane_data *data) {
    return &data->file->outline.planes.items[data->number];
}

/* These three return false with an exception. */
bool tfpy_load_index(tfpy_plane_data *data);
bool tfpy_load_metadata(tfpy_plane_data *data);
bool tfpy_load_plane(tfpy_plane_data *data, tfp_plane *plane);

/* The rest return new references. All but the last need the metadata loaded. */

PyObject *tfpy_event_name(tfpy_plane_data *data, uint32_t position);
PyObject *tfpy_event_display_name(tfpy_plane_data *data, uint32_t position);

/* A dict of the metadata's stats, and then of those among an event's padded `fields`. */
PyObject *tfpy_stats_of_event(tfpy_plane_data *data, uint32_t position, tfp_reader fields,
                              uint64_t offset);

PyObject *tfpy_plane_stats(tfpy_plane_data *data);

#endif
