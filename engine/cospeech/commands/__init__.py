"""One module a command. Each imports heavy packages only inside `run`, so help is instant."""
