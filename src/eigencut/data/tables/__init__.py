"""From a table's columns of numbers, dates and categories to features."""
