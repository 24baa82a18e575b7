"""The face's parts that need no agent: the lips' network, and the expressions."""
