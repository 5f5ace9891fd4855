/* Between messages and wire bytes. Failure sets an exception. No Python code runs on success. */
#ifndef TFP_PYTHON_MESSAGE_CODEC_H
#define TFP_PYTHON_MESSAGE_CODEC_H

#include "python/message/place.h"

typedef struct {
    tfp_bytes wire;
    PyObject
        *owner;     /* the bytes object that `wire` is in, which lets strings stay there; or NULL */
    PyObject *path; /* for errors, like `offset`; or NULL */
    uint64_t offset;
} tfpy_input;

/* Makes a new root, whose arena reference the caller owns. Releases the GIL for a large input. */
bool tfpy_parse(const tfpy_message_class *cls, const tfpy_input *input, tfpy_node *root);

/* These follow tfpy_begin_edit. `source` has the target's class, and may be in the same tree. */
bool tfpy_merge_wire(const tfpy_node *target, const tfpy_input *input);
bool tfpy_merge_node(const tfpy_node *target, const tfpy_node *source);
bool tfpy_replace_node(const tfpy_node *target, const tfpy_node *source);

typedef struct {
    tfp_bytes wire;
    tfpy_arena *arena; /* holds `wire`; the caller releases it */
} tfpy_encoded;

/* `options` are upb's. */
bool tfpy_encode(const tfpy_node *node, int options, tfpy_encoded *encoded);

#endif
