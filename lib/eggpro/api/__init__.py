"""Define the public functions. Each validates its arguments and delegates to a lower layer."""
