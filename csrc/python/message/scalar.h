/* Converts numbers and strings, accepting and refusing what the official classes do. */
#ifndef TFP_PYTHON_MESSAGE_SCALAR_H
#define TFP_PYTHON_MESSAGE_SCALAR_H

#include "python/message/arena.h"
#include "python/message/schema.h"

/* A proto2 string that is not UTF-8 gives bytes. */
PyObject *tfpy_scalar_to_python(upb_CType type, upb_MessageValue value);

/* The same for a string field of a message in `arena`. A loop over events reads the same few names
 * again and again, and gets the same objects, with their hashes already known. */
PyObject *tfpy_kept_string_to_python(tfpy_arena *arena, upb_StringView text);

/* Can run Python code, such as __index__. A string in `value` is borrowed from `object`. */
bool tfpy_scalar_from_python(const tfpy_field *field, PyObject *object, upb_MessageValue *value);

/* Ends that borrowing, by a copy into `arena`. */
static inline bool tfpy_keep_scalar(tfpy_arena *arena, upb_CType type, upb_MessageValue *value) {
    return (type != kUpb_CType_String && type != kUpb_CType_Bytes) ||
           tfpy_arena_keep(arena, &value->str_val);
}

/* Raises TypeError, and returns false. */
bool tfpy_refuse_type(const tfpy_field *field, const char *expected, PyObject *object);

#endif
