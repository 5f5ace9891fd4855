"""TFRecord files. Framing and checksums are C; this package supplies the bytes and the words."""
