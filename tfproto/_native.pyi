# Traces

# Messages

# Records and dumps
