/* A map field, as a mutable mapping. */
#include "python/message/types.h"

#include "python/message/build.h"

static Py_ssize_t map_length(tfpy_container *self) {
    return (Py_ssize_t)upb_Map_Size(self->value.map);
}

static bool convert_key(const tfpy_container *self, PyObject *object, upb_MessageValue *key) {
    return tfpy_scalar_from_python(self->field->key, object, key);
}

static int map_contains(tfpy_container *self, PyObject *object) {
    upb_MessageValue key;
    if (map_length(self) == 0) {
        return 0;
    }
    return convert_key(self, object, &key) ? upb_Map_Get(self->value.map, key, NULL) : -1;
}

static bool insert_default(tfpy_container *self, upb_MessageValue key, upb_MessageValue *value) {
    *value = upb_MessageValue_Zero();
    if (self->field->message_class != NULL) {
        tfpy_node node;
        if (!tfpy_new_element(&self->place, self->field, &node)) {
            return false;
        }
        value->msg_val = node.message;
    }
    return tfpy_begin_edit(&self->place) &&
           tfpy_allocated(upb_Map_Set(self->value.map, key, *value, self->place.arena->upb));
}

static PyObject *map_subscript(tfpy_container *self, PyObject *object) {
    upb_MessageValue key, value;
    if (!convert_key(self, object, &key)) {
        return NULL;
    }
    if (upb_Map_Get(self->value.map, key, &value)) {
        return tfpy_view_element(self, value);
    }
    if (self->place.arena->frozen) {
        PyErr_SetObject(PyExc_KeyError, object);
        return NULL;
    }
    return insert_default(self, key, &value) ? tfpy_view_element(self, value) : NULL;
}

static bool delete_entry(tfpy_container *self, PyObject *object) {
    upb_MessageValue key;
    if (!convert_key(self, object, &key)) {
        return false;
    }
    if (!upb_Map_Delete(self->value.map, key, NULL)) {
        PyErr_SetObject(PyExc_KeyError, object);
        return false;
    }
    return true;
}

static bool assign_entry(tfpy_container *self, PyObject *key, PyObject *value) {
    if (self->field->message_class == NULL) {
        return tfpy_set_entry(self, key, value);
    }
    upb_MessageValue checked;
    if (convert_key(self, key, &checked)) {
        PyErr_Format(PyExc_ValueError, "a message cannot be assigned: use %U[key].CopyFrom()",
                     self->field->name);
    }
    return false;
}

static int map_assign_subscript(tfpy_container *self, PyObject *key, PyObject *value) {
    bool ok = tfpy_begin_edit(&self->place) &&
              (value ? assign_entry(self, key, value) : delete_entry(self, key));
    return ok ? 0 : -1;
}

static PyObject *map_get(tfpy_container *self, PyObject *arguments, PyObject *keywords) {
    char *names[] = {"key", "default", NULL};
    PyObject *object, *fallback = Py_None;
    upb_MessageValue key, value;
    /* This is called once per event, and the general parser would double its cost. */
    bool parsed = keywords == NULL ? PyArg_UnpackTuple(arguments, "get", 1, 2, &object, &fallback)
                                   : PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O:get",
                                                                 names, &object, &fallback);
    if (!parsed || !convert_key(self, object, &key)) {
        return NULL;
    }
    return upb_Map_Get(self->value.map, key, &value) ? tfpy_view_element(self, value)
                                                     : Py_NewRef(fallback);
}

static PyObject *map_clear(tfpy_container *self, PyObject *Py_UNUSED(ignored)) {
    if (!tfpy_begin_edit(&self->place)) {
        return NULL;
    }
    upb_Map_Clear(self->value.map);
    Py_RETURN_NONE;
}

static PyObject *map_merge_from(tfpy_container *self, PyObject *mapping) {
    return tfpy_none_if(tfpy_begin_edit(&self->place) && tfpy_set_entries(self, mapping));
}

static PyObject *map_repr(PyObject *self) {
    return tfpy_container_repr(self, &PyDict_Type);
}

static PyObject *map_compare(PyObject *self, PyObject *other, int operation) {
    return tfpy_container_compare(self, other, operation, &PyDict_Type);
}

static PyObject *map_iter(tfpy_container *self) {
    tfpy_container_iterator *iterator =
        (tfpy_container_iterator *)tfpy_iterate_container((PyObject *)self, TFPY_MAP_ITERATOR_TYPE);
    if (iterator != NULL) {
        iterator->position = kUpb_Map_Begin;
        iterator->map_size = upb_Map_Size(self->value.map);
    }
    return (PyObject *)iterator;
}

/* upb checks the position against the table at each step, so no edit makes this unsafe. */
static PyObject *iterator_next(tfpy_container_iterator *self) {
    const tfpy_container *map = self->container;
    if (upb_Map_Size(map->value.map) != self->map_size) {
        return PyErr_Format(PyExc_RuntimeError, "%U changed size during iteration",
                            map->field->name);
    }
    upb_MessageValue key, value;
    if (!upb_Map_Next(map->value.map, &key, &value, &self->position)) {
        return NULL;
    }
    return tfpy_scalar_to_python(map->field->key->type, key);
}

static const PyMethodDef map_methods[] = {
    {"get", TFPY_METHOD(map_get), METH_VARARGS | METH_KEYWORDS,
     "get($self, /, key, default=None)\n--\n\nThe value for a key. Unlike [], it adds no entry."},
    {"get_or_create", TFPY_METHOD(map_subscript), METH_O,
     "get_or_create($self, key, /)\n--\n\nThe same as [], which adds a missing entry."},
    {"clear", TFPY_METHOD(map_clear), METH_NOARGS, "clear($self, /)\n--\n\nRemove all entries."},
    {"MergeFrom", TFPY_METHOD(map_merge_from), METH_O,
     "MergeFrom($self, other, /)\n--\n\nCopy the entries of a mapping, replacing any old ones."},
    {0},
};

int tfpy_add_map_types(PyObject *module) {
    PyType_Slot slots[] = {
        {Py_tp_doc, "A map field of a message. Looking up a missing key with [] adds it."},
        {Py_tp_dealloc, tfpy_container_dealloc},
        {Py_tp_methods, (void *)map_methods},
        {Py_tp_repr, map_repr},
        {Py_tp_richcompare, map_compare},
        {Py_tp_iter, map_iter},
        {Py_sq_contains, map_contains},
        {Py_mp_length, map_length},
        {Py_mp_subscript, map_subscript},
        {Py_mp_ass_subscript, map_assign_subscript},
        {0},
    };
    PyType_Spec spec = {"tfproto._native.MapField", sizeof(tfpy_container), 0,
                        TFPY_VIEW_FLAGS | Py_TPFLAGS_MAPPING, slots};
    if (tfpy_add_type(module, TFPY_MAP_TYPE, &spec) < 0) {
        return -1;
    }
    return tfpy_add_iterator_type(module, TFPY_MAP_ITERATOR_TYPE, "tfproto._native._MapIterator",
                                  sizeof(tfpy_container_iterator), tfpy_container_iterator_dealloc,
                                  (iternextfunc)iterator_next);
}
