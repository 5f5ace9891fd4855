"""Writing a selection of a trace in other forms."""
