"""From a string to its translation: a first search, and more where its result is suspect.

A call's `Plan` (plan.py) gives each language pair a `Route`. That has the `Settings` (settings.py)
for each `Pipeline` (pipeline.py) on the way, which is a model for one pair. A string then goes:

1. call.py checks it, and hands `Call.translate` to the driver, which calls it back for each string.
2. strings.py has cutting.py cut it into sentences.
3. search/ searches for each, and has quality/ repair what is flagged. sentence.py makes the
   request, and turns the answer's hypotheses into drafts.
4. joining.py joins the drafts into a `Translation`.

These are generators, which yield their requests to the driver (lenbeam/driver/decoding.py).
"""
