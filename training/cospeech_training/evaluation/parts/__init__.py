"""The parts of `cospeech evaluate`. Each runs its trials, and yields tables of their figures.

A part whose folder the test set lacks yields nothing.
"""
