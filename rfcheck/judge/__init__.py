"""The one judge: does this statement fail on this instance more often than it allows?

Searches, compiled code and batches only propose experiments and play their trials. Nothing here imports them.
docs/judge.md gives the order in which to read this folder.
"""
