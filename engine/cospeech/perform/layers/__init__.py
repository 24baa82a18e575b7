"""The layers that change the model's motion, one module each."""
