/* Fills messages from Python values, as constructors and the containers' methods do.
 * The caller has begun the edit and keeps the arena alive. Python code may run. */
#ifndef TFP_PYTHON_MESSAGE_BUILD_H
#define TFP_PYTHON_MESSAGE_BUILD_H

#include "python/message/view.h"

#include "core/memory.h"

/* Sets the fields that a dict names. A value of None is skipped. */
bool tfpy_set_fields(const tfpy_node *node, PyObject *fields);

/* Converts or copies `object` into the container's arena. A message may be given as a dict only
 * if `allow_dict`. */
bool tfpy_build_element(const tfpy_container *container, PyObject *object, bool allow_dict,
                        upb_MessageValue *element);

/* Builds an element from each item of an iterable. The caller frees `elements->items`. */
typedef TFP_VECTOR(upb_MessageValue) tfpy_elements;
bool tfpy_build_elements(const tfpy_container *container, PyObject *iterable, bool allow_dict,
                         tfpy_elements *elements);

/* Puts `elements` in the place of `count` elements from `start`, or changes nothing. */
bool tfpy_splice(const tfpy_container *repeated, size_t start, size_t count,
                 const tfpy_elements *elements);

/* Appends all items, or none. */
bool tfpy_extend(const tfpy_container *repeated, PyObject *iterable, bool allow_dict);

/* Sets one entry of a map. */
bool tfpy_set_entry(const tfpy_container *map, PyObject *key, PyObject *value);

/* Sets the entries of a mapping. */
bool tfpy_set_entries(const tfpy_container *map, PyObject *mapping);

#endif
