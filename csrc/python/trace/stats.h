/* The dicts of Event.stats and Plane.stats. All need the plane's metadata loaded. */
#ifndef TFP_PYTHON_TRACE_STATS_H
#define TFP_PYTHON_TRACE_STATS_H

#include "python/trace/names.h"

/* A new dict of the metadata's stats, and then of those among an event's padded `fields`. */
PyObject *tfpy_stats_of_event(tfpy_names *names, uint32_t position, tfp_reader fields,
                              bool *is_malformed);

PyObject *tfpy_stats_of_metadata(tfpy_names *names, uint32_t position);
PyObject *tfpy_stats_of_plane(tfpy_names *names);

#endif
