#include "core/trace/stitch.h"

bool tfp_nest_block(tfp_batch *batch, tfp_edge *edge) {
    size_t count = batch->count;
    edge->roots.count = edge->open.count = 0;
    edge->is_in_order = false;
    if (!TFP_RESERVE(&batch->places, count) || !TFP_RESERVE(&batch->stack, count + 1) ||
        !TFP_RESERVE(&edge->roots, count)) {
        return false;
    }
    const tfp_event *restrict events = batch->events.items;
    tfp_place *restrict places = batch->places.items;
    tfp_span *restrict roots = edge->roots.items;
    /* The bottom of the stack is a sentinel that nothing pops. */
    tfp_open_event *restrict stack = batch->stack.items;
    stack[0].stop = INT64_MAX;
    size_t depth = 0;
    size_t root_count = 0;
    tfp_span last = {INT64_MIN, INT64_MIN};

    for (size_t row = 0; row < count; row++) {
        tfp_span span = {events[row].start, tfp_event_stop(&events[row])};
        places[row] = (tfp_place){events[row].duration, 0, (uint32_t)row};
        if (TFP_UNLIKELY(span.start == TFP_NO_TIME)) {
            continue;
        }
        if (TFP_UNLIKELY(span.start <= last.start) && tfp_span_precedes(span, last)) {
            return true;
        }
        last = span;
        while (stack[depth].stop < span.stop) {
            depth--;
        }
        if (depth == 0) {
            roots[root_count++] = span;
        } else {
            places[stack[depth].row].self -= tfp_adopt(&stack[depth], span);
            places[row].depth = (uint32_t)depth;
        }
        stack[++depth] = (tfp_open_event){span.stop, span.start, row};
    }

    if (!TFP_RESERVE(&edge->open, depth + 1)) {
        return false;
    }
    memcpy(edge->open.items, stack + 1, depth * sizeof *stack);
    edge->open.count = depth;
    edge->roots.count = root_count;
    edge->last = last;
    edge->is_in_order = batch->is_placed = true;
    return true;
}

static void adopt_roots(tfp_stitcher *stitcher, const tfp_edge *edge) {
    const tfp_span *roots = edge->roots.items;
    for (size_t i = 0; i < edge->roots.count && stitcher->innermost != 0;) {
        tfp_carried_event parent = stitcher->carried.items[stitcher->innermost - 1];
        for (; i < edge->roots.count && roots[i].stop <= parent.event.stop; i++) {
            parent.covered_later += tfp_adopt(&parent.event, roots[i]);
        }
        stitcher->carried.items[stitcher->innermost - 1] = parent;
        if (i < edge->roots.count) {
            stitcher->innermost = parent.parent;
        }
    }
}

bool tfp_stitch(tfp_stitcher *stitcher, uint32_t line, tfp_edge *edge, size_t *entered) {
    if (line != stitcher->line) {
        *stitcher = (tfp_stitcher){.carried = stitcher->carried, .line = line};
    }
    *entered = stitcher->innermost;
    if (edge->roots.count == 0) {
        return true;
    }
    if (stitcher->has_last && tfp_span_precedes(edge->roots.items[0], stitcher->last)) {
        edge->is_in_order = false;
        return true;
    }
    if (!TFP_RESERVE(&stitcher->carried, edge->open.count)) {
        return false;
    }
    stitcher->last = edge->last;
    stitcher->has_last = true;
    adopt_roots(stitcher, edge);
    for (size_t i = 0; i < edge->open.count; i++) {
        size_t parent = stitcher->innermost;
        uint32_t depth = parent ? stitcher->carried.items[parent - 1].depth + 1 : 0;
        stitcher->carried.items[stitcher->carried.count++] =
            (tfp_carried_event){edge->open.items[i], 0, parent, depth};
        stitcher->innermost = stitcher->carried.count;
    }
    return true;
}

void tfp_edges_free(tfp_edge *edges, size_t count) {
    for (size_t i = 0; edges != NULL && i < count; i++) {
        tfp_free(edges[i].roots.items);
        tfp_free(edges[i].open.items);
    }
    tfp_free(edges);
}
