"""From a graph or its eigenvectors to labels. The default, `cut_search`, reads a `Prepared` graph."""
