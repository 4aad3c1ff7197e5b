"""Finds the faults of a translation, and says how to search for a better one.

checks.py gives a draft its flags, and repairs.py maps each flag to its repairs. Nothing here knows
how a sentence is shown to a model or searched: the caller does that.
"""
