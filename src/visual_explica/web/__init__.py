"""Our own pages: the lead's, and the raters'."""
