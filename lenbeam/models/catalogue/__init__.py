"""Many models, of which the language pair picks one: Mozilla's catalogue, or a folder."""
