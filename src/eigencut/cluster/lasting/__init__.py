"""Clusters that outlive their fit: edits, new batches, and refits that keep the ids."""
