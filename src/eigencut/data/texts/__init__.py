"""From texts to words and to vectors."""
