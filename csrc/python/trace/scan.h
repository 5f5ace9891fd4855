/* Scan: a selection compiled for one plane. Its lazy parts are installed as in plane_data.h. */
#ifndef TFP_PYTHON_TRACE_SCAN_H
#define TFP_PYTHON_TRACE_SCAN_H

#include "python/trace/plane_data.h"

#include "core/trace/nesting.h"

/* The `first_steps` of a line that is left out. */
#define TFPY_NO_STEP SIZE_MAX

typedef struct {
    PyObject_HEAD
    tfpy_plane_data *data;
    PyObject *owners; /* of the strings that the filters borrow */
    tfp_dictionary **clock_dictionaries;
    tfp_scan scan;
    size_t *first_steps; /* by line */

    uint64_t *first_rows; /* NULL until tfpy_scan_number_rows */
    tfp_nesting *nesting; /* NULL until tfpy_scan_nest */

    /* The step last read for random access. A reader takes the batch out while it has no GIL. */
    tfp_batch recent;
    size_t recent_step;
} tfpy_scan;

extern PyType_Spec tfpy_scan_spec;

/* The steps of a line that is not left out. */
static inline tfp_steps tfpy_scan_line_steps(const tfpy_scan *scan, size_t line) {
    size_t first = scan->first_steps[line];
    return (tfp_steps){first, first + scan->data->index.lines.items[line].block_count};
}

/* Needs the rows numbered. */
static inline uint64_t tfpy_scan_row_count(const tfpy_scan *scan, tfp_steps steps) {
    return scan->first_rows[steps.end] - scan->first_rows[steps.begin];
}

/* These return false with an exception. */
bool tfpy_scan_number_rows(tfpy_scan *scan);
bool tfpy_scan_nest(tfpy_scan *scan);
bool tfpy_scan_read(tfpy_scan *scan, size_t step, tfp_batch *batch);

/* Reads a step into `scan->recent`, which holds it until Python code next runs. */
bool tfpy_scan_read_recent(tfpy_scan *scan, size_t step);

#endif
