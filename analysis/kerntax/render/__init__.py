"""Draw documents as text, Markdown, HTML and SVG, and export tables. Nothing here computes."""
