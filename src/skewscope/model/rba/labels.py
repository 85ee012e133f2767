"""Read labelled instances: training data, predictions or true labels."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.formats.tables import Table, read_table
from skewscope.model.rba.bias import Corpus
from skewscope.model.rba.names import Coded, read_instances
from skewscope.options import Columns, TableLike
from skewscope.report.wording import count
from skewscope.stats.arrays import Floats, Ints

SEPARATOR = "|"
MOST_CELLS = 10_000_000  # outputs × groups


@dataclass(frozen=True, slots=True)
class Layout:
    """The user's names for the columns."""

    outputs: list[str]  # one column of labels, or one column of flags for each label
    group: str
    instance: str | None
    count: str | None
    column: Columns

    def read(self, source: TableLike, role: str, *more: str) -> Table:
        expect = [*self.outputs, self.group, self.instance or "instance", "output", "group", *more]
        return read_table(source, role=role, expect=expect, column=self.column, coded=True)

    def instance_column(self, table: Table) -> str | None:
        return table.find(self.instance or "instance")


@dataclass(frozen=True, slots=True)
class Labels:
    """One record for each label of an instance. An instance without labels has one with no output."""

    name: str
    instance: Ints
    output: Coded
    group: Coded
    weight: Floats | None
    ids: pl.Series | None
    instances: int

    def corpus(self, outputs: list[str], groups: list[str]) -> Corpus:
        if len(outputs) * len(groups) > MOST_CELLS:
            raise InputError(
                f"{len(outputs):,} outputs and {len(groups):,} groups are too many. Check --group."
            )
        shape = len(outputs), len(groups)
        return Corpus(self.instance, self.output.among(outputs), self.group.among(groups), self.weight, shape)

    def warnings(self) -> list[str]:
        missing = len(np.unique(self.instance[self.group.codes < 0]))
        return (
            [f"{self.name}: {count(missing, 'instance')} without a group counted for none."]
            if missing
            else []
        )


def read_labels(table: Table, layout: Layout, prefix: str = "") -> Labels:
    """`prefix` picks another set of columns from the same table, such as `true_verb` and `true_sex`."""
    height = table.frame.height
    group = Coded.of(table.text(table.require(prefix + layout.group, prefix + "group")))
    row, output = _outputs(table, [prefix + name for name in layout.outputs], prefix)
    if not output.names or not group.names:
        raise InputError(
            f"{table.name} has no row with both an output and a group. Check --output and --group."
        )
    column = layout.instance_column(table)
    instance, ids = read_instances(table, column) if column else (np.arange(height), None)
    weight = None
    if layout.count and (column := table.find(layout.count)):
        weight = table.numbers(column, required=True).to_numpy()
        if len(bad := np.flatnonzero((weight < 0) | np.isinf(weight))):
            raise table.error(int(bad[0]), column, "is not a count. Correct it.")
        weight = weight[row]
    size = height if ids is None else len(ids)
    return Labels(table.name, instance[row], output, Coded(group.codes[row], group.names), weight, ids, size)


def read_truth(source: TableLike | None, table: Table | None, layout: Layout) -> Labels | None:
    """True labels from a table of their own, or from the `true_` columns of `table`."""
    if source is not None:
        return read_labels(layout.read(source, "truth"), layout)
    if table and table.find(f"true_{layout.outputs[0]}", "true_output"):
        return read_labels(table, layout, "true_")
    return None


def matched(truth: Labels, ids: pl.Series | None, instances: int) -> Labels:
    """The truth, numbered as the predictions are: by id where both have one, and else row by row."""
    if truth.ids is not None and ids is not None:
        kind = ids.dtype if ids.dtype == truth.ids.dtype else pl.String
        theirs, ours = truth.ids.cast(kind), ids.cast(kind)
        if len(unlabelled := ours.filter(~ours.is_in(theirs.implode()))):
            raise InputError(f'{truth.name} has no row for instance "{unlabelled[0]}". Label every instance.')
        place = theirs.replace_strict(ours, np.arange(instances), default=-1).to_numpy()[truth.instance]
    elif truth.ids is None and ids is None and truth.instances == instances:
        return truth
    else:
        raise InputError(
            f"The rows of {truth.name} cannot be matched with the predictions. Give both an instance column."
        )
    kept = place >= 0
    output, group = (Coded(coded.codes[kept], coded.names) for coded in (truth.output, truth.group))
    return Labels(
        truth.name,
        place[kept],
        output,
        group,
        None if truth.weight is None else truth.weight[kept],
        ids,
        instances,
    )


def _outputs(table: Table, names: list[str], prefix: str) -> tuple[Ints | slice, Coded]:
    """The table's row for each record, and its output."""
    if len(names) > 1:
        flags = np.column_stack(
            [table.flags(table.require(name, option=False), required=True) for name in names]
        )
        row, label = np.nonzero(np.column_stack([~flags.any(1), flags]))
        return row, Coded(label - 1, [name.removeprefix(prefix) for name in names])
    column = table.text(table.require(names[0], prefix + "output"))
    whole = Coded.of(column)
    if all(name and SEPARATOR not in name for name in whole.names):
        return slice(None), whole
    parts = (
        column.cast(pl.String)
        .fill_null("")
        .str.split(SEPARATOR)
        .list.eval(pl.element().str.strip_chars())
        .list.unique()
    )
    row = np.arange(len(parts)).repeat(parts.list.len().to_numpy())
    return row, Coded.of(parts.explode().replace("", None))
