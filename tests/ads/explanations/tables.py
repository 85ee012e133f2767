"""Small tables, written as text."""

import polars as pl


def table(header, rows):
    """`table("ad viewer", "a v; b w")`. A dash is an empty cell."""
    cells = [
        [None if cell == "-" else cell.replace("_", " ") for cell in row.split()] for row in rows.split(";")
    ]
    return pl.DataFrame(cells, dict.fromkeys(header.split(), pl.String), orient="row")


def verdicts(report):
    return dict(report.tables["properties"].select("property", "verdict").iter_rows())


def broken(report, name):
    return report.tables["counterexamples"].filter(property=name).select("viewer", "attribute").rows()
