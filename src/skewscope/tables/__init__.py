"""Any file, folder or data frame, as people have it, to a table of text and typed columns."""
