"""What is kept on disk: run folders, their tables, and writing that survives a kill."""
