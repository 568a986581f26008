"""What a release offered and wrote, kept in fixtures/releases so that every later one is held to it."""
