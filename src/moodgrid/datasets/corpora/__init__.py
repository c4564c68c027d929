"""Published speech corpora, read in the layout in which they are distributed."""
