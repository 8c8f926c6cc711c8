"""Flame graphs as self-contained SVG, and as folded stacks for other tools.

An SVG from here is both a file and an HTML fragment. It has no XML prolog and no ids, its style
and script reach only the graph itself, and it is drawn once it shows, so a page may hold any
number of them, hidden or shown.
"""

from kerntax.render.flame.folded import render_folded, render_folded_pair
from kerntax.render.flame.svg import render_differential, render_flame

__all__ = ["render_differential", "render_flame", "render_folded", "render_folded_pair"]
