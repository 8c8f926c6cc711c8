"""The report as one HTML file that needs no network. Importing this loads matplotlib."""

from kerntax.render.html.page import render_report

__all__ = ["render_report"]
