"""Train and evaluate the classifier that chooses gestures from words."""
