/* The Python types, one per file, for the module to register. */
#ifndef TFP_PYTHON_MESSAGE_TYPES_H
#define TFP_PYTHON_MESSAGE_TYPES_H

#include "python/message/schema.h"

int tfpy_add_message_base_type(PyObject *module);
int tfpy_add_repeated_types(PyObject *module);
int tfpy_add_map_types(PyObject *module);
int tfpy_add_profile_types(PyObject *module);

/* A new subclass of the base type, with an attribute for each field. `name` must outlive it. */
PyObject *tfpy_new_message_type(PyObject *module, tfpy_message_class *cls, const char *name,
                                const char *doc);

/* What `message.<field>` gives. */
PyObject *tfpy_get_field(PyObject *message, const tfpy_field *field);

#endif
