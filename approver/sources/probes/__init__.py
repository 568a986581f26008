"""Evidence that is fetched when a decision asks for it: a fresh read, a handshake or a lookup."""
