"""The rules applied to what is not pending: past requests, live certificates and future requests."""
