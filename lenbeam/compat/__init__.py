"""Look-alikes of other decoders, which give their answers from the native engine."""
