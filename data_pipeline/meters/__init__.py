"""The reader for users' own tables, whether they are files, DataFrames or streams.

Start at `readings.read_meter`, which reads a whole table, or at `live.LiveTable`, which reads lines as they arrive.
Both take the same steps:

1. `text`, `rows`, `layout` and `cells` turn bytes into columns of cells.
2. `times` and `numbers` parse the cells.
3. `headings` finds what each column measures, and `roles` chooses the columns that make up the home's power.
4. `scanner` gathers a `series.Series` of readings for each column, and counts every reading that is lost.
5. `timeline`, `power` and `balance` turn those series into watts in time order.

The *head* of a table is its first rows, from which its layout is judged. A *wide* table has a column for each series,
and a *long* table names the series in each row. Error messages call the table "it", and `readings.naming` puts the
file's name in front.
"""
