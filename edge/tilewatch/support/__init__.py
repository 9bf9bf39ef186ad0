"""What every package may use: YAML settings, passwords, files, threads and the heap."""
