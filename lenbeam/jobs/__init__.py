"""Work on whole files: in bounded memory, resumed after a kill, or shared out on a cluster.

job.py checks what was asked for, and run.py carries it out: reading.py parses each file, stream.py
translates the units of them all, and each file's format then writes it.
"""
