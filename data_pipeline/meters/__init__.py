"""The one reader for users' tables, in files, in frames and on streams.

`text`, `rows`, `layout` and `cells` turn bytes into columns of cells, which `times` and `numbers` parse. `headings`
gives each column a quantity and a role, and `roles` chooses the home's. `series`, `timeline`, `power` and `balance`
turn those into watts. `readings` takes these steps for a whole table, and `live` for lines as they arrive.
"""
