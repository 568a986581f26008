"""The checks of a request, and the table in which they stand."""
