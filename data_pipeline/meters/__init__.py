"""The one reader for users' tables: `cells` opens a file, `columns` picks from it, `readings` gives watts."""
