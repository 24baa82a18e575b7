"""Show motion: in a browser, or as pictures."""
