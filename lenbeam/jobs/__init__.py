"""Work on whole files: in bounded memory, kept up to date, and shared out among processes.

A file takes this way:

1. job.py finds the files and their formats, and refuses bad options. run.py does the rest.
2. reading.py has rerun/planning.py choose the output's `Update`, which has a format's `Document`.
   It checks each of that update's units with the job's one `Call`, which rerun/models.py makes.
3. stream.py answers each unit from a memory or the journal, or else sends it to that `Call`.
   For a large job, workers/ has other processes stand in for that.
4. The update renders the document, and rerun/output.py replaces the output and its record.
"""
