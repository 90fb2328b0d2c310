"""Reading and writing files: tables, graphs, pictures, labels, reports and models."""
