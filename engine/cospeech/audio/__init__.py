"""Sound in and out, as 16 kHz mono."""
