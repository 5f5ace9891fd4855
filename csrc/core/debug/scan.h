/* One pass over a file of executions or of graph traces, giving a row to each watched tensor. */
#ifndef TFP_CORE_DEBUG_SCAN_H
#define TFP_CORE_DEBUG_SCAN_H

#include "core/debug/intern.h"
#include "core/debug/pattern.h"
#include "core/records/framing.h"

/* A site is where in the program a tensor comes from. These index the members of its tfp_key. */
enum {
    TFP_SITE_GRAPH_ID,
    TFP_SITE_OP, /* an execution's type, or a trace's name */
    TFP_SITE_DEVICE_NAME,
};
enum {
    TFP_SITE_OUTPUT_SLOT,
    TFP_SITE_DEVICE_ID,
    TFP_SITE_SYMBOLIC_ID, /* only of a trace that names no op */
};

/* The first columns are the facts of tfp_summary. */
enum {
    TFP_COLUMN_WALL_TIME = TFP_FACT_COUNT, /* the bits of a double */
    TFP_COLUMN_RECORD,
    TFP_COLUMN_SITE,
    TFP_COLUMN_SHAPE,
    TFP_COLUMN_COUNT
};

typedef struct {
    uint64_t offset; /* of its record */
    union {
        int64_t eager_id;
        struct {
            uint32_t site, visit; /* a trace's site, and how many rows it had before */
        };
    };
} tfp_row;

typedef struct {
    double wall_time;
    uint64_t record; /* its number */
    uint64_t row;
} tfp_alert;

typedef struct {
    uint32_t visits;
    uint32_t successor; /* the site that came next last time */
    tfp_pattern pattern;
} tfp_site_history;

typedef enum {
    TFP_SCAN_ALERTS,  /* fills `rows` and `alerts` */
    TFP_SCAN_COLUMNS, /* fills `columns` and `shapes` */
} tfp_dump_scan_purpose;

/* Starts as all zeros, but for its kind and purpose. */
typedef struct {
    tfp_watch_kind kind;
    tfp_dump_scan_purpose purpose;
    tfp_record_place next; /* after the last record added */
    uint32_t modes;        /* a bit for each debug mode met */
    bool has_values;       /* of some tensor it is known whether it is finite */

    tfp_interner sites;
    TFP_VECTOR(tfp_site_history) histories; /* by site */
    uint32_t latest_site;
    TFP_VECTOR(tfp_row) rows;
    TFP_VECTOR(tfp_alert) alerts;
    tfp_interner shapes; /* the first string of a key holds the dimensions, as int64_t */
    tfp_number_vector columns[TFP_COLUMN_COUNT];

    tfp_watch watch;
    tfp_byte_vector scratch;
} tfp_dump_scan;

void tfp_dump_scan_free(tfp_dump_scan *scan);

/* A record that fails leaves no rows. */
TFP_MUST_CHECK bool tfp_dump_scan_add(tfp_dump_scan *scan, const tfp_record *record,
                                      tfp_error *error);

/* Puts `alerts` in time order, then file order. */
void tfp_dump_scan_sort_alerts(tfp_dump_scan *scan);

/* The next two return the row of the tensor that fed `row`, or TFP_UNKNOWN. */

/* In executions: the latest output with this id. */
int64_t tfp_dump_scan_find_eager_input(const tfp_dump_scan *scan, size_t row, int64_t eager_id);

/* What a file of graph traces may lack. */
typedef struct {
    bool start; /* as when a circular buffer overflowed */
    bool any;   /* some record was damaged or cut */
} tfp_losses;

/* In graph traces: this site's tensor from the same run of their graph. */
int64_t tfp_dump_scan_find_graph_input(const tfp_dump_scan *scan, size_t row, uint32_t site,
                                       tfp_losses losses);

#endif
