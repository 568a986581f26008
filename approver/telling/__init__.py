"""Everything that can only tell people: advice, reviews and reports. Nothing here can change a request."""
