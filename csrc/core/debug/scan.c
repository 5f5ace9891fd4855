#include "core/debug/scan.h"

#include <math.h>
#include <stdlib.h>

void tfp_scan_init(tfp_scan *scan, tfp_watch_kind kind, tfp_scan_purpose purpose, uint64_t seed) {
    *scan = (tfp_scan){.kind = kind, .purpose = purpose, .sites.seed = seed, .shapes.seed = seed};
}

void tfp_scan_free(tfp_scan *scan) {
    tfp_interner_free(&scan->sites);
    tfp_interner_free(&scan->shapes);
    tfp_free(scan->visits.items);
    tfp_free(scan->rows.items);
    tfp_free(scan->alerts.items);
    for (int column = 0; column < TFP_COLUMN_COUNT; column++) {
        tfp_free(scan->columns[column].items);
    }
    tfp_watch_free(&scan->watch);
    tfp_free(scan->scratch.items);
}

/* An output that is not watched may leave no entry, and then no entry's slot is known. */
static int64_t output_slot(const tfp_watch *watch, size_t position) {
    return (int64_t)watch->tensors.count == watch->output_count ? (int64_t)position : TFP_UNKNOWN;
}

static int64_t item_at(const tfp_number_vector *numbers, int64_t slot) {
    return (uint64_t)slot < numbers->count ? numbers->items[slot] : TFP_UNKNOWN;
}

static bool intern_site(tfp_scan *scan, size_t position, const tfp_summary *summary,
                        uint32_t *site) {
    const tfp_watch *watch = &scan->watch;
    bool is_trace = watch->kind == TFP_WATCH_GRAPH_TRACE;
    int64_t slot = is_trace ? watch->output_slot : output_slot(watch, position);
    tfp_key key = {
        .strings = {[TFP_SITE_GRAPH_ID] = watch->graph_id,
                    [TFP_SITE_OP] = watch->op,
                    [TFP_SITE_DEVICE_NAME] = watch->device},
        .numbers = {[TFP_SITE_OUTPUT_SLOT] = slot,
                    [TFP_SITE_DEVICE_ID] = item_at(&watch->device_ids, slot),
                    [TFP_SITE_SYMBOLIC_ID] =
                        watch->op.size == 0 ? summary->symbolic_id : TFP_UNKNOWN},
    };
    return tfp_intern(&scan->sites, &key, site);
}

static bool add_columns(tfp_scan *scan, const tfp_record *record, size_t position,
                        const tfp_summary *summary) {
    int64_t values[TFP_COLUMN_COUNT];
    uint32_t site, shape;
    if (!intern_site(scan, position, summary, &site)) {
        return false;
    }
    memcpy(values, summary->facts, sizeof summary->facts);
    memcpy(&values[TFP_COLUMN_WALL_TIME], &scan->watch.wall_time, sizeof(double));
    values[TFP_COLUMN_RECORD] = (int64_t)record->place.number;
    values[TFP_COLUMN_SITE] = site;
    values[TFP_COLUMN_SHAPE] = TFP_UNKNOWN;
    if (summary->has_shape) {
        size_t size = (size_t)summary->facts[TFP_FACT_RANK] * sizeof(int64_t);
        tfp_key key = {.strings = {{(const uint8_t *)summary->tensor.dims, size}}};
        if (!tfp_intern(&scan->shapes, &key, &shape)) {
            return false;
        }
        values[TFP_COLUMN_SHAPE] = shape;
    }
    for (int column = 0; column < TFP_COLUMN_COUNT; column++) {
        if (!TFP_PUSH(&scan->columns[column], values[column])) {
            return false;
        }
    }
    return true;
}

static bool add_row(tfp_scan *scan, const tfp_record *record, size_t position,
                    const tfp_summary *summary) {
    const tfp_watch *watch = &scan->watch;
    tfp_row row = {.offset = record->place.offset};
    if (summary->facts[TFP_FACT_FINITE] == 0 &&
        !TFP_PUSH(&scan->alerts,
                  (tfp_alert){watch->wall_time, record->place.number, scan->rows.count})) {
        return false;
    }
    if (!TFP_RESERVE(&scan->rows, 1)) {
        return false;
    }
    if (watch->kind == TFP_WATCH_EXECUTION) {
        row.eager_id = item_at(&watch->output_ids, output_slot(watch, position));
    } else {
        if (!TFP_RESERVE(&scan->visits, 1) || !intern_site(scan, position, summary, &row.site)) {
            return false;
        }
        if (row.site == scan->visits.count) {
            scan->visits.items[scan->visits.count++] = 0;
        }
        row.visit = scan->visits.items[row.site]++;
    }
    scan->rows.items[scan->rows.count++] = row;
    return true;
}

static bool add_tensors(tfp_scan *scan, const tfp_record *record, tfp_error *error) {
    const tfp_watch *watch = &scan->watch;
    uint64_t checked = 0;
    for (size_t position = 0; position < watch->tensors.count; position++) {
        tfp_summary summary;
        if (!tfp_summarize(watch->tensors.items[position], watch->mode, &scan->scratch, &summary,
                           error)) {
            return false;
        }
        checked += summary.facts[TFP_FACT_FINITE] != TFP_UNKNOWN;
        if (summary.is_placeholder && watch->kind == TFP_WATCH_EXECUTION) {
            continue;
        }
        if (!(scan->purpose == TFP_SCAN_ALERTS ? add_row(scan, record, position, &summary)
                                               : add_columns(scan, record, position, &summary))) {
            return tfp_fail_memory(error);
        }
    }
    scan->checked += checked;
    return true;
}

bool tfp_scan_add(tfp_scan *scan, const tfp_record *record, tfp_error *error) {
    if (!tfp_watch_parse(&scan->watch, record->payload, error)) {
        return false;
    }
    if (scan->watch.kind != scan->kind) {
        return tfp_fail_data(error, TFP_NO_OFFSET, "it does not belong in a file with this suffix");
    }
    size_t rows = scan->rows.count, alerts = scan->alerts.count, cells = scan->columns[0].count;
    if (!add_tensors(scan, record, error)) {
        scan->rows.count = rows;
        scan->alerts.count = alerts;
        for (int column = 0; column < TFP_COLUMN_COUNT; column++) {
            scan->columns[column].count = cells;
        }
        return false;
    }
    uint32_t mode = (uint32_t)scan->watch.mode;
    scan->modes |= UINT32_C(1) << (mode < 32 ? mode : 0);
    scan->next.offset = record->place.offset + record->payload.size + TFP_RECORD_OVERHEAD;
    scan->next.number = record->place.number + 1;
    return true;
}

/* A time that is not a number comes last, which keeps the order total. */
static int compare_alerts(const void *left, const void *right) {
    const tfp_alert *a = left, *b = right;
    double a_time = isnan(a->wall_time) ? INFINITY : a->wall_time;
    double b_time = isnan(b->wall_time) ? INFINITY : b->wall_time;
    if (a_time != b_time) {
        return a_time < b_time ? -1 : 1;
    }
    return (a->row > b->row) - (a->row < b->row);
}

void tfp_scan_sort_alerts(tfp_scan *scan) {
    for (size_t i = 1; i < scan->alerts.count; i++) {
        if (compare_alerts(&scan->alerts.items[i - 1], &scan->alerts.items[i]) > 0) {
            qsort(scan->alerts.items, scan->alerts.count, sizeof(tfp_alert), compare_alerts);
            return;
        }
    }
}

int64_t tfp_scan_find_eager_input(const tfp_scan *scan, size_t row, int64_t eager_id) {
    const tfp_row *rows = scan->rows.items;
    for (size_t at = row; eager_id != TFP_UNKNOWN && at-- > 0;) {
        if (rows[at].eager_id == eager_id && rows[at].offset != rows[row].offset) {
            return (int64_t)at;
        }
    }
    return TFP_UNKNOWN;
}

static int64_t find_visit(const tfp_scan *scan, size_t row, uint32_t site, uint32_t visit) {
    const tfp_row *rows = scan->rows.items;
    size_t from = row;
    while (from > 0 && rows[from].site != site) {
        from--;
    }
    bool lies_behind = rows[from].site == site && rows[from].visit > visit;
    /* Going below row 0 wraps around, which ends the loop too. */
    for (size_t at = from; at < scan->rows.count; at = lies_behind ? at - 1 : at + 1) {
        if (rows[at].site == site && rows[at].visit == visit) {
            return (int64_t)at;
        }
    }
    return TFP_UNKNOWN;
}

int64_t tfp_scan_find_graph_input(const tfp_scan *scan, size_t row, uint32_t site, bool is_whole) {
    const tfp_row *rows = scan->rows.items;
    /* Each run of a graph traces each of its tensors once. When both were traced equally often the
     * counts pair them, in whatever order the scheduler wrote them. */
    if (is_whole && scan->visits.items[site] == scan->visits.items[rows[row].site]) {
        return find_visit(scan, row, site, rows[row].visit);
    }
    /* Otherwise rely on the usual order: after the op's last run, and before this one. */
    for (size_t at = row; at-- > 0 && rows[at].site != rows[row].site;) {
        if (rows[at].site == site) {
            return (int64_t)at;
        }
    }
    return TFP_UNKNOWN;
}
