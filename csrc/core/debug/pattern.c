#include "core/debug/pattern.h"

enum {
    TIME_START = 1, /* after its tag */
    TIME_END = TIME_START + sizeof(double),
    MAX_PATTERN_SIZE = 1024,
};

bool tfp_pattern_learn(tfp_pattern *pattern, tfp_bytes event, const tfp_watch *watch,
                       const tfp_summary *summary) {
    /* Without an op's name, the site depends on the summary. */
    if (pattern->event != NULL || event.size > MAX_PATTERN_SIZE || watch->op.size == 0 ||
        watch->wall_time_end != TIME_END || summary->slots.size == 0) {
        return true;
    }
    uint8_t *copy = tfp_alloc(event.size, 1);
    if (copy == NULL) {
        return false;
    }
    memcpy(copy, event.data, event.size);
    size_t start = (size_t)(summary->slots.data - event.data);
    *pattern = (tfp_pattern){copy, event.size, start, start + summary->slots.size, watch->mode};
    return true;
}

static bool same_range(const tfp_pattern *pattern, tfp_bytes event, size_t start, size_t end) {
    return memcmp(pattern->event + start, event.data + start, end - start) == 0;
}

bool tfp_pattern_match(const tfp_pattern *pattern, tfp_bytes event, double *wall_time,
                       tfp_summary *summary) {
    if (pattern->event == NULL || event.size != pattern->size ||
        event.data[0] != pattern->event[0] ||
        !same_range(pattern, event, TIME_END, pattern->slots_start) ||
        !same_range(pattern, event, pattern->slots_end, event.size)) {
        return false;
    }
    memcpy(wall_time, event.data + TIME_START, sizeof *wall_time);
    return tfp_summarize_slots(event.data + pattern->slots_start, pattern->mode, summary);
}
