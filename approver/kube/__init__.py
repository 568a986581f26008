"""The Kubernetes edge. Only `transport` loads the client library, and only once a connection is made."""
