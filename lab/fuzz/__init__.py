"""`make fuzz`: atheris over the readers of requests, dumps and settings."""
