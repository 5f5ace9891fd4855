/* Names and stats are meant to be UTF-8, but a damaged or foreign file can hold any bytes. */
#ifndef TFP_CORE_EXPORT_UTF8_H
#define TFP_CORE_EXPORT_UTF8_H

#include "core/wire.h"

/* The size of the character that `text` starts with, or 0 if it starts with none. */
size_t tfp_utf8_character(tfp_bytes text);

/* How many bytes at the front of `text` are valid. */
size_t tfp_utf8_prefix(tfp_bytes text);

#endif
