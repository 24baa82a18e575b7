"""What the page needs from Python besides the gateway. See docs/viewer.md."""
