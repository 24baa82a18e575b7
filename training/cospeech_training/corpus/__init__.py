"""The starter corpus: real motion, re-timed to hours of new speech."""
