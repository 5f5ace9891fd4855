/* Each trace of one tensor is the same bytes as the last, but for its time and its summary's
 * numbers. Comparing it with that one is several times quicker than parsing it. */
#ifndef TFP_CORE_DEBUG_PATTERN_H
#define TFP_CORE_DEBUG_PATTERN_H

#include "core/debug/summary.h"
#include "core/debug/watch.h"

/* All zeros matches nothing. */
typedef struct {
    uint8_t *event;
    size_t size;
    size_t slots_start, slots_end;
    int32_t mode;
} tfp_pattern;

/* Makes a pattern of an event that was parsed and summarized, if it has the usual form. False when
 * memory runs out. */
TFP_MUST_CHECK bool tfp_pattern_learn(tfp_pattern *pattern, tfp_bytes event, const tfp_watch *watch,
                                      const tfp_summary *summary);

/* If true, parsing `event` would give this time and summary, and all else as in the pattern. */
bool tfp_pattern_match(const tfp_pattern *pattern, tfp_bytes event, double *wall_time,
                       tfp_summary *summary);

#endif
