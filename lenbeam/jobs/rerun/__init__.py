"""Brings an output that exists up to date, and keeps what people have changed in it.

A rerun is a three-way merge of the source, the output and the record of the last run, which has a
hash of each part of both. alignment.py finds which blocks of the three belong together, and
merge.py decides on each. The output's format then writes it.

Every job comes through here, since a first run is a rerun with no output: planning.py chooses one
of the updates of updates.py, which gives the units to translate and then writes them.
"""
