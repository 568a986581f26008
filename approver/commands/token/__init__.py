"""`csr-approver token`: make a bootstrap token for one node, or for a node group."""
