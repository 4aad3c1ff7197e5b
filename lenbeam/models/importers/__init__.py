"""One importer for each model family. All give a ModelSpec and weights under the same names."""
