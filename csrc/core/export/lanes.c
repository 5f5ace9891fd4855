#include "core/export/lanes.h"

/* Closes the lane's events that are over, and says whether the new one nests in the rest. */
static bool admits(tfp_lanes *lanes, size_t lane, int64_t start, int64_t stop) {
    const int64_t *stops = lanes->stops[lane].items;
    size_t open = lanes->stops[lane].count;
    while (open > 0 && stops[open - 1] <= start) {
        open--;
    }
    lanes->stops[lane].count = open;
    return open == 0 || stop <= stops[open - 1];
}

bool tfp_lanes_place(tfp_lanes *lanes, const tfp_event *event, uint8_t *lane) {
    *lane = 0;
    if (event->start == TFP_NO_TIME || (lanes->count > 0 && event->start < lanes->latest_start)) {
        return true;
    }
    int64_t stop = tfp_event_stop(event);
    size_t chosen = 0;
    while (chosen < TFP_MAX_LANES - 1 && !admits(lanes, chosen, event->start, stop)) {
        chosen++;
    }
    *lane = (uint8_t)chosen;
    lanes->count = TFP_MAX(lanes->count, chosen + 1);
    lanes->latest_start = event->start;
    return chosen == TFP_MAX_LANES - 1 || TFP_PUSH(&lanes->stops[chosen], stop);
}

void tfp_lanes_clear(tfp_lanes *lanes) {
    for (size_t lane = 0; lane < lanes->count; lane++) {
        tfp_free(lanes->stops[lane].items);
        memset(&lanes->stops[lane], 0, sizeof lanes->stops[lane]);
    }
    lanes->count = 0;
}
