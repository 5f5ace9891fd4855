/* Nesting for lines that are in order: by start, then longest first.
 *
 * An event's parent is the nearest earlier event that stops no sooner than it does. So each block
 * can be nested alone, in parallel. What that leaves open is small: the parents of the block's
 * roots, and the children of the events still open at its end. Stitching settles both, in order. */
#ifndef TFP_CORE_TRACE_STITCH_H
#define TFP_CORE_TRACE_STITCH_H

#include "core/trace/batch.h"

typedef struct {
    int64_t start, stop;
} tfp_span;

/* What a block shows to its neighbours. */
typedef struct {
    bool is_in_order;
    TFP_VECTOR(tfp_span) roots;      /* ascending, in start and in stop */
    TFP_VECTOR(tfp_open_event) open; /* outermost first */
    tfp_span last;
} tfp_edge;

/* An event that was open at the end of its block. */
typedef struct {
    tfp_open_event event;
    int64_t covered_later; /* by children in later blocks: to be taken off its self time */
    size_t parent;         /* a position in `carried` plus 1, or 0 */
    uint32_t depth;
} tfp_carried_event;

typedef struct {
    TFP_VECTOR(tfp_carried_event) carried; /* each edge's open events, in turn */
    size_t innermost;                      /* a position in `carried` plus 1, or 0 */
    uint32_t line;
    bool has_last;
    tfp_span last;
} tfp_stitcher;

static inline bool tfp_span_precedes(tfp_span a, tfp_span b) {
    return a.start < b.start || (a.start == b.start && a.stop > b.stop);
}

/* Makes `child` a child of `parent`, and returns how much more of `parent` is now covered.
 * Each child stops later than the one before, or it would be that one's child. */
static inline int64_t tfp_adopt(tfp_open_event *parent, tfp_span child) {
    int64_t covered = child.stop - TFP_MAX(child.start, parent->covered_until);
    parent->covered_until = child.stop;
    return covered;
}

/* Places a batch's events as if there were no other blocks. If they turn out not to be in order,
 * the places and the rest of the edge mean nothing. False when memory runs out. */
TFP_MUST_CHECK bool tfp_nest_block(tfp_batch *batch, tfp_edge *edge);

/* Joins a block of `line` to those before it. Clears `edge->is_in_order` if it does not follow
 * them. `entered` gets the `innermost` that the block starts under. False when memory runs out. */
TFP_MUST_CHECK bool tfp_stitch(tfp_stitcher *stitcher, uint32_t line, tfp_edge *edge,
                               size_t *entered);

/* Frees an array of edges. */
void tfp_edges_free(tfp_edge *edges, size_t count);

#endif
