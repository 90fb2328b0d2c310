"""Read and write files: tables, arrays, graphs and pictures."""
