#include "core/debug/summary.h"

#include "core/debug/census.h"

enum {
    MAX_SLOTS = 11,
    SHAPE_DIM_SLOTS = 6,
};

/* The counts lie in the same order in the slots as among the facts. */
enum {
    NON_FINITE_COUNTS = 3,
    ALL_COUNTS = 6,
};

static bool bad_summary(tfp_error *error) {
    return tfp_fail_data(error, TFP_NO_OFFSET, "a tensor summary does not fit its debug mode");
}

static int64_t slot_count(int32_t mode) {
    switch (mode) {
    case TFP_MODE_CURT_HEALTH:
        return 2;
    case TFP_MODE_CONCISE_HEALTH:
        return 5;
    case TFP_MODE_FULL_HEALTH:
        return 11;
    case TFP_MODE_SHAPE:
        return 10;
    case TFP_MODE_THREE_SLOTS:
        return 3;
    default:
        return 0;
    }
}

static bool read_slots(const tfp_tensor *tensor, tfp_byte_vector *scratch, double *slots,
                       tfp_error *error) {
    tfp_bytes elements;
    bool is_double = tensor->dtype == TFP_DT_DOUBLE;
    if (!is_double && tensor->dtype != TFP_DT_FLOAT) {
        return bad_summary(error);
    }
    if (!tfp_tensor_numbers(tensor, scratch, &elements, error)) {
        return false;
    }
    size_t stored = is_double ? elements.size / sizeof(double) : elements.size / sizeof(float);
    if (is_double) {
        memcpy(slots, elements.data, elements.size);
    } else {
        for (size_t i = 0; i < stored; i++) {
            float value;
            memcpy(&value, elements.data + i * sizeof value, sizeof value);
            slots[i] = value;
        }
    }
    for (size_t i = stored; i < (size_t)tensor->size; i++) {
        slots[i] = stored > 0 ? slots[stored - 1] : 0;
    }
    return true;
}

static double slot_at(const uint8_t *slots, int64_t index) {
    double value;
    memcpy(&value, slots + index * (int64_t)sizeof value, sizeof value);
    return value;
}

/* False unless `count` slots from `first` on are whole numbers, and not negative. */
TFP_INLINE bool read_counts(const uint8_t *slots, int64_t first, int64_t count, int64_t *out) {
    for (int64_t i = 0; i < count; i++) {
        double value = slot_at(slots, first + i);
        if (!(value >= 0 && value < 0x1p63)) {
            return false;
        }
        out[i] = (int64_t)value;
        if ((double)out[i] != value) {
            return false;
        }
    }
    return true;
}

/* Only the last six dimensions are recorded. */
static bool read_shape(const uint8_t *slots, int64_t first, tfp_summary *summary) {
    int64_t rank = summary->facts[TFP_FACT_RANK];
    if (rank > TFP_MAX_RANK) {
        return false;
    }
    int64_t lost = TFP_MAX(rank - SHAPE_DIM_SLOTS, 0);
    for (int64_t i = 0; i < lost; i++) {
        summary->tensor.dims[i] = TFP_UNKNOWN;
    }
    summary->has_shape = true;
    return read_counts(slots, first, rank - lost, summary->tensor.dims + lost);
}

static void clear(tfp_summary *summary) {
    for (int fact = 0; fact < TFP_FACT_COUNT; fact++) {
        summary->facts[fact] = TFP_UNKNOWN;
    }
    summary->symbolic_id = TFP_UNKNOWN;
    summary->is_placeholder = summary->has_shape = false;
    summary->slots = (tfp_bytes){0};
}

/* Returns true, so that it can end a chain of steps. */
static bool derive_finite(int64_t *facts) {
    facts[TFP_FACT_FINITE] =
        facts[TFP_FACT_NEG_INF] == 0 && facts[TFP_FACT_POS_INF] == 0 && facts[TFP_FACT_NAN] == 0;
    return true;
}

bool tfp_summarize_slots(const uint8_t *slots, int32_t mode, tfp_summary *summary) {
    int64_t *facts = summary->facts;
    clear(summary);
    if (mode == TFP_MODE_THREE_SLOTS) {
        facts[TFP_FACT_FINITE] =
            slot_at(slots, 0) == 0 && slot_at(slots, 1) == 0 && slot_at(slots, 2) == 0;
        return true;
    }
    if (!read_counts(slots, 0, 1, &summary->symbolic_id)) {
        summary->symbolic_id = TFP_UNKNOWN;
    }
    switch (mode) {
    case TFP_MODE_CURT_HEALTH:
        facts[TFP_FACT_FINITE] = slot_at(slots, 1) == 0;
        return true;
    case TFP_MODE_CONCISE_HEALTH:
        return read_counts(slots, 1, 1, facts + TFP_FACT_SIZE) &&
               read_counts(slots, 2, NON_FINITE_COUNTS, facts + TFP_FACT_NEG_INF) &&
               derive_finite(facts);
    case TFP_MODE_FULL_HEALTH:
        return read_counts(slots, 2, 3, facts + TFP_FACT_DTYPE) &&
               read_counts(slots, 5, ALL_COUNTS, facts + TFP_FACT_NEG_INF) && derive_finite(facts);
    default:
        return read_counts(slots, 1, 3, facts + TFP_FACT_DTYPE) && read_shape(slots, 4, summary);
    }
}

static bool summarize_summary(int32_t mode, tfp_byte_vector *scratch, tfp_summary *summary,
                              tfp_error *error) {
    const tfp_tensor *tensor = &summary->tensor;
    double slots[MAX_SLOTS] = {0};
    if (tensor->size != slot_count(mode)) {
        return bad_summary(error);
    }
    if (!read_slots(tensor, scratch, slots, error)) {
        return false;
    }
    if (!tfp_summarize_slots((const uint8_t *)slots, mode, summary)) {
        return bad_summary(error);
    }
    if (tensor->dtype == TFP_DT_DOUBLE) {
        summary->slots = tensor->content;
    }
    return true;
}

static bool summarize_values(tfp_byte_vector *scratch, tfp_summary *summary, tfp_error *error) {
    const tfp_tensor *tensor = &summary->tensor;
    summary->facts[TFP_FACT_DTYPE] = (uint32_t)tensor->dtype;
    summary->facts[TFP_FACT_RANK] = tensor->rank;
    summary->facts[TFP_FACT_SIZE] = tensor->size;
    summary->has_shape = true;

    const tfp_dtype *dtype = tfp_dtype_of(tensor->dtype);
    if (dtype == NULL || dtype->size == 0) {
        return true;
    }
    tfp_bytes elements;
    if (!tfp_tensor_numbers(tensor, scratch, &elements, error)) {
        return false;
    }
    tfp_census census = tfp_take_census(dtype, elements, tensor->size);
    summary->facts[TFP_FACT_NEG_INF] = census.neg_inf;
    summary->facts[TFP_FACT_POS_INF] = census.pos_inf;
    summary->facts[TFP_FACT_NAN] = census.nan;
    summary->facts[TFP_FACT_ZERO] = census.zero;
    if (dtype->kind != TFP_COMPLEX) {
        summary->facts[TFP_FACT_NEGATIVE] = census.negative;
        summary->facts[TFP_FACT_POSITIVE] = census.positive;
    }
    return derive_finite(summary->facts);
}

bool tfp_summarize(tfp_bytes message, int32_t mode, tfp_byte_vector *scratch, tfp_summary *summary,
                   tfp_error *error) {
    clear(summary);
    if (!tfp_tensor_parse(message, &summary->tensor, error)) {
        return false;
    }
    if (summary->tensor.dtype == TFP_DT_INVALID) {
        summary->is_placeholder = true;
        return true;
    }
    if (mode == TFP_MODE_FULL_TENSOR) {
        return summarize_values(scratch, summary, error);
    }
    return slot_count(mode) == 0 || summarize_summary(mode, scratch, summary, error);
}
