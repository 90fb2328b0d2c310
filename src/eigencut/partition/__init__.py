"""From a graph or its eigenvectors to labels. The default is `search`, which reads a `Prepared` graph."""
