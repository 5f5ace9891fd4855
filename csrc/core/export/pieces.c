#include "core/export/pieces.h"

typedef struct {
    const tfp_scan *scan;
    tfp_formatter format;
    void *context;
    tfp_output *pieces;
    size_t first_step;
} formatting;

static bool format_step(void *context, tfp_task step, tfp_batch *batch, tfp_error *error) {
    const formatting *self = context;
    tfp_output piece = {0}; /* a local, since neighbours in `pieces` share a cache line */
    bool ok = tfp_scan_read(self->scan, step.index, batch, error) &&
              self->format(self->context, step, batch, &piece, error) &&
              tfp_output_check(&piece, error);
    self->pieces[step.index - self->first_step] = piece;
    return ok;
}

bool tfp_format_steps(const tfp_scan *scan, tfp_steps steps, tfp_formatter format, void *context,
                      tfp_output *pieces, const tfp_control *control, tfp_error *error) {
    formatting self = {scan, format, context, pieces, steps.begin};
    tfp_pass pass = {scan, steps, tfp_scan_workers(scan, control), format_step, NULL, &self};
    return tfp_pass_run(&pass, control, error);
}
