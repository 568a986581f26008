"""Tables, JSON and the terminal."""
