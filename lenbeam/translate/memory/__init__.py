"""Translation memories: people's own translations, which take the place of the model's.

files.py reads them into the index of index.py. recall.py looks up a whole input, then its lines,
then its sentences, and leaves the rest to the model. matching.py gives an entry's translation the
spans, the case and the final mark of the text that it serves.
"""
