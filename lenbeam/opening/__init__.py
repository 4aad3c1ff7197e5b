"""Opens the models of a Translator: puts each on a back end, with a pipeline for each pair."""
