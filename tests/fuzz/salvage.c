/* All that salvage keeps can be read, and it changes nothing in a trace that is intact. */
#include "../core/exercise.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    take_choices(data, &size);
    tfp_source source = {.memory = data, .size = size};
    exercise_result plain;
    exercise_result salvaged;
    CHECK(exercise(&source, (exercise_plan){.threads = 1, .salvage = true}, &salvaged));
    if (exercise(&source, (exercise_plan){.threads = 1}, &plain)) {
        CHECK(salvaged.loss_count == 0 && salvaged.digest == plain.digest);
    } else {
        CHECK(salvaged.loss_count > 0);
    }
    return 0;
}
