"""The settings file: its model, and reading it with errors that name the file, key and cause."""
