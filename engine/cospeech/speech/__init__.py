"""What the model hears: features and words."""
