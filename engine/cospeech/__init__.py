"""Speech in, poses out."""
