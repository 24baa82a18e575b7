"""Train and measure the network that moves the lips."""
