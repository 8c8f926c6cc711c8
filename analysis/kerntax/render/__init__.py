"""Findings as text, JSON, HTML and SVG. Nothing here computes a figure."""
