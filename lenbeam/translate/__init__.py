"""From a string to its translation: a first search, and more where its result is suspect."""
