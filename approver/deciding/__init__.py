"""The life of one request, from the watch that shows it to the write that settles it."""
