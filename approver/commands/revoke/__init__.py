"""`csr-approver revoke`: take a node's identity back, list such nodes, or trust one again."""
