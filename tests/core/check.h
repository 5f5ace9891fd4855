/* An assertion that no build leaves out. */
#ifndef TFP_TESTS_CHECK_H
#define TFP_TESTS_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : check_failed(__FILE__, __LINE__, #__VA_ARGS__))

static inline _Noreturn void check_failed(const char *file, int line, const char *condition) {
    (void)fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    abort();
}

#endif
