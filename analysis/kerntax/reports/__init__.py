"""Results as one document of headings, sentences, tables and figures, and as JSON."""
