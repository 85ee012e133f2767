"""The `Report`, and the ways to save one."""

from dataclasses import dataclass
from pathlib import Path

from skewscope.errors import InputError
from skewscope.options import PathLike
from skewscope.report.parts import Content
from skewscope.saving import check_folder, replacing

SUFFIXES = (".html", ".json", ".md", ".xlsx")


@dataclass(repr=False, eq=False)
class Report(Content):
    """The result of a command. `Content` lists its attributes, which hold the viewers' real names."""

    def save(self, path: PathLike, *, real_names: bool = False) -> Path:
        """Write the report as `.html`, `.json`, `.md` or `.xlsx`, by the suffix of `path`.

        It names no folder, and viewers have pseudonyms unless `real_names` is set.
        """
        target = check_destination(path)
        try:
            return _write(target, self.render(target.suffix.lower(), real_names=real_names))
        except OSError as error:
            raise InputError(f"Cannot save {target}: {error.strerror or error}.") from None

    def save_charts(self, folder: PathLike, *, real_names: bool = False) -> list[Path]:
        """Write each chart to `folder` as SVG and PNG, with its data as CSV."""
        from skewscope.report.figures import chart_files
        from skewscope.report.publishing import Publication

        Path(folder).mkdir(parents=True, exist_ok=True)
        files = chart_files(Publication(self, real_names=real_names).content())
        return [_write(Path(folder, name), content) for name, content in files]

    def render(self, suffix: str, *, real_names: bool = False) -> bytes:
        """The bytes that `save` writes to a file with this suffix."""
        from skewscope.report.publishing import Publication

        publication = Publication(self, real_names=real_names)
        if suffix in (".html", ".md"):
            from skewscope.report.pages import render_html, render_markdown

            return (render_html if suffix == ".html" else render_markdown)(publication.content()).encode()
        from skewscope.report.data import render_json, render_workbook

        if suffix == ".xlsx":
            return render_workbook(publication.content())
        publication.remember_places()
        return render_json(publication.content())

    def html(self, *, real_names: bool = False) -> str:
        """One page that works offline and without JavaScript."""
        return self.render(".html", real_names=real_names).decode()

    def markdown(self, *, real_names: bool = False) -> str:
        """The sentences and the first rows of each table."""
        return self.render(".md", real_names=real_names).decode()

    def json(self) -> str:
        """What `--json` prints, with real names: strict JSON, in which an unbounded number is null."""
        from skewscope.report.data import render_json

        return render_json(self).decode()

    def pseudonyms(self) -> dict[str, str]:
        """What each viewer is called in the saved report."""
        from skewscope.report.publishing import pseudonyms_of

        return pseudonyms_of(self).key

    def _repr_html_(self) -> str:
        from html import escape

        # A frame keeps the page's styles out of the notebook's.
        return (
            f'<iframe sandbox="allow-scripts allow-downloads" srcdoc="{escape(self.html(real_names=True))}" '
            'style="width:100%;height:44rem;border:0"></iframe>'
        )

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} ({table.height:,})" for name, table in self.tables.items())
        return f"<Report {self.title!r}: {len(self.findings)} findings; tables {sizes}>"


def check_destination(path: PathLike) -> Path:
    """Refuse a place where a report cannot be saved, so that a long audit does not fail at its end."""
    target = Path(path)
    if target.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot save a report as {target}. End its name with one of {', '.join(SUFFIXES)}.")
    check_folder(target)
    return target


def _write(target: Path, content: bytes) -> Path:
    with replacing(target) as draft:
        draft.write_bytes(content)
    return target
