"""The commands: thin calls of the library, which each imports only when it runs."""
