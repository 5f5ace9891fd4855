#include "core/export/utf8.h"

#include "core/words.h"

size_t tfp_utf8_character(tfp_bytes text) {
    uint8_t lead = text.data[0];
    if (lead < 0x80) {
        return 1;
    }
    size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc2 || lead > 0xf4 || size > text.size) {
        return 0;
    }
    /* These bounds rule out overlong forms, surrogates and what lies beyond U+10FFFF. */
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    bool is_valid = text.data[1] >= low && text.data[1] <= high;
    for (size_t i = 2; i < size; i++) {
        is_valid = is_valid && (text.data[i] & 0xc0) == 0x80;
    }
    return is_valid ? size : 0;
}

size_t tfp_utf8_prefix(tfp_bytes text) {
    size_t at = 0;
    while (at < text.size) {
        tfp_bytes rest = {text.data + at, text.size - at};
        bool is_ascii = rest.size >= 8 && !(tfp_load_word(rest.data) & 0x8080808080808080);
        size_t size = is_ascii ? 8 : tfp_utf8_character(rest);
        if (size == 0) {
            break;
        }
        at += size;
    }
    return at;
}
