"""Work on whole files: in bounded memory, kept up to date, or shared out on a cluster.

job.py checks what was asked for, and run.py carries it out. For each file, rerun/ decides what its
output needs, and reading.py checks those texts. stream.py translates those of all the files.
"""
