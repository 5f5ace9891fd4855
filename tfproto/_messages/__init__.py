"""The message classes, made from the descriptors of proto/."""
