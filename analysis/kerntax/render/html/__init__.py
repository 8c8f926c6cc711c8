"""A page as one HTML file that needs no network. Importing `page` loads matplotlib."""
