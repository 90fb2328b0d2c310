"""Describe clusters, given data and labels."""
