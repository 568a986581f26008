"""The Kubernetes edge. Only `client` loads aiohttp, so that reading a dump does without it."""
