"""Brings an output that exists up to date, and keeps what people have changed in it.

A rerun is a three-way merge of the source, the output and the record of the last run, which has a
hash of each part of both. update.py decides what an output needs. alignment.py finds which blocks
of the three belong together, and merge.py decides on each. The output's format then writes it.
"""
