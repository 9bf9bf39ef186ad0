"""Self-contained HTML pages: no script, and every picture inside the file."""
