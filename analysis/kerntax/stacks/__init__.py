"""Weighted call stacks: the model, its readers, and what can be learned from it."""
