"""Other processes that translate a job's texts, since Python lets one use only a few cores.

shares.py says what a worker is sent and how it answers. local.py starts workers on this machine,
where each runs child.py, and ray.py finds them on a cluster. Only the job's own process reads and
writes files.
"""
