"""`csr-approver admit`: vouch for nodes by hand."""
