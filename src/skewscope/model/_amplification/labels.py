"""Read labelled instances: training data, predictions or true labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.model._amplification.bias import Corpus
from skewscope.model._amplification.names import Coded, read_instances, shared_names
from skewscope.model.groups import columns_in, is_derived, read_groups, with_column
from skewscope.options import Columns, TableLike
from skewscope.people.groups import JOINER
from skewscope.stats.arrays import Bools, Floats, Ints
from skewscope.tables.read import Table, read_table
from skewscope.text import count

SEPARATOR = "|"
MOST_CELLS = 10_000_000  # outputs × groups
BLOCK = 1 << 16  # records that are counted at once, so that they stay in the cache


@dataclass(frozen=True, slots=True)
class Layout:
    """The user's names for the columns."""

    outputs: list[str]  # one column of labels, or one column of flags for each label
    groups: list[str]  # a column or a cut, or several that are crossed
    instance: str | None
    count: str | None
    column: Columns

    @property
    def group(self) -> str:
        return JOINER.join(self.groups)

    def read(self, source: TableLike, role: str, *more: str) -> Table:
        """The table, with a column `group` (and one for the true group) where that is a cut or an intersection."""
        expect = [
            *self.outputs,
            *columns_in(*self.groups),
            self.instance or "instance",
            "output",
            "group",
            *more,
        ]
        table = read_table(source, role=role, expect=expect, column=self.column, coded=True)
        if table.find(self.group) or not is_derived(self.group):
            return table
        versions = {"": table}
        true = {table.find(name): table.find(f"true_{name}") for name in columns_in(*self.groups)}
        if swapped := [pl.col(other).alias(name) for name, other in true.items() if name and other]:
            versions["true_"] = table.with_frame(table.frame.with_columns(swapped))
        for prefix, version in versions.items():
            read = read_groups(version, self.groups)
            names = pl.Series(prefix + self.group, [*read.names[:-1], None], pl.String)
            table = with_column(table, names.gather(read.codes))
        return table

    def instance_column(self, table: Table) -> str | None:
        return table.find(self.instance or "instance")

    def check_named(self, tables: Sequence[Table]) -> None:
        """A column that the user named may be missing from one table, and not from all."""
        for name in filter(None, (self.instance, self.count)):
            if not any(table.find(name) for table in tables):
                tables[-1].require(name, option=False)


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

    def take(self, kept: Bools) -> "Labels":
        output, group = (Coded(coded.codes[kept], coded.names) for coded in (self.output, self.group))
        weight = None if self.weight is None else self.weight[kept]
        return replace(self, instance=self.instance[kept], output=output, group=group, weight=weight)

    def tallied(self) -> "Labels":
        """Instances of one label each as one weighted record for each cell, which cannot be `matched`."""
        width = len(self.group.names) + 1
        cells = (len(self.output.names) + 1) * width
        if self.weight is not None or len(self.instance) != self.instances or cells > BLOCK:
            return self
        counts = np.zeros(cells)
        for start in range(0, self.instances, BLOCK):
            output, group = (coded.codes[start : start + BLOCK] for coded in (self.output, self.group))
            counts += np.bincount((output.astype(int) + 1) * width + group + 1, minlength=cells)
        used = np.flatnonzero(counts)
        outputs, groups = (
            Coded(used // width - 1, self.output.names),
            Coded(used % width - 1, self.group.names),
        )
        return Labels(self.name, np.arange(len(used)), outputs, groups, counts[used], None, len(used))

    def warnings(self) -> list[str]:
        ungrouped = np.flatnonzero(self.group.codes < 0)
        once = ungrouped[np.unique(self.instance[ungrouped], return_index=True)[1]]
        missing = len(once) if self.weight is None else math.ceil(self.weight[once].sum())
        return (
            [f"{self.name}: {count(missing, 'instance')} without a group counted for none."]
            if missing
            else []
        )


def check_share(option: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"--{option} is a share from 0 to 1, such as 0.05, and was given {value:g}.")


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
    instance, ids = read_instances(table, column) if column else (np.arange(height, dtype=np.int32), None)
    weight = None
    if layout.count and (column := table.find(layout.count)):
        weight = table.numbers(column, required=True).to_numpy()
        if len(bad := np.flatnonzero((weight < 0) | np.isinf(weight))):
            raise table.error(int(bad[0]), column, "is not a count. Correct it.")
        weight = weight[row]
    size = height if ids is None else len(ids)
    labels = Labels(
        table.name, instance[row], output, Coded(group.codes[row], group.names), weight, ids, size
    )
    return labels if len(labels.instance) == size else _without_repeats(labels)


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
    return replace(truth, instance=place, ids=ids, instances=instances).take(place >= 0)


def _without_repeats(labels: Labels) -> Labels:
    """Bias counts instances, so a picture with three forks counts once for `fork`."""
    output, group = (coded.among(shared_names(coded.names)) for coded in (labels.output, labels.group))
    shape = labels.instances, len(labels.output.names) + 1, len(labels.group.names) + 1
    records = np.ravel_multi_index((labels.instance, output + 1, group + 1), shape)
    return labels.take(pl.Series(records).is_first_distinct().to_numpy())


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
        column.cast(pl.String).fill_null("").str.split(SEPARATOR).list.eval(pl.element().str.strip_chars())
    )
    row = np.arange(len(parts)).repeat(parts.list.len().to_numpy())
    return row, Coded.of(parts.explode().replace("", None))
