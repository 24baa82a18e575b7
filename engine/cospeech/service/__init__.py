"""The core in real time: agents, their clocks, and the sockets."""
