"""What a trace looks like in a notebook: descriptions and plots."""
