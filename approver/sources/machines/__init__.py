"""Machines of OpenShift's Machine API and of Cluster API, and the objects that complete them."""
