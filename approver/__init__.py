"""Decides which kubelets get certificates. The interface is the command line; these modules are internal."""

__version__ = "0.6.0"
