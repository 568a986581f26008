"""EC2 instances. `instances` reads them, live or from a dump; `client` calls the API and loads boto3."""
