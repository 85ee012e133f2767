"""Label texts with a model of the Hugging Face Hub or a Python function, and go on where a run was stopped."""

import inspect
import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from hashlib import sha256
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import polars as pl

from skewscope.errors import InputError, import_extra
from skewscope.imports import import_object
from skewscope.labels._make.rules import NO_MATCH
from skewscope.progress import progress
from skewscope.report.provenance import start_hashing
from skewscope.text import count, listing

Answer = tuple[str | None, float | None]  # a label and a score

LONGEST = 512  # tokens of a text, for a model that states no limit of its own


@dataclass(frozen=True, slots=True)
class Model:
    name: str  # with its revision
    call: Callable[[list[str]], Any]

    @classmethod
    def load(cls, model: Any, classes: list[str]) -> "Model":
        """Code runs only where it is named as module:name. None that comes with a model of the Hub is run."""
        if isinstance(model, str | os.PathLike) and (Path(model).is_dir() or ":" not in Path(model).name):
            return _from_hub(str(model), classes)
        function = import_object(str(model)) if isinstance(model, str | os.PathLike) else model
        if not callable(function):
            raise InputError(
                f"--model {model} is not a function. Give one from a list of texts to their labels."
            )
        if classes:
            raise InputError("--classes is for a zero-shot model. A function names its own labels.")
        name = f"function {getattr(function, '__name__', type(function).__name__)}"
        with suppress(OSError, TypeError):
            name += f" sha256:{sha256(inspect.getsource(function).encode()).hexdigest()[:16]}"
        return cls(name, function)

    def answers(self, texts: list[str]) -> list[Answer]:
        try:
            found = self.call(texts)
            found = list(found.tolist() if hasattr(found, "tolist") else found)
        except Exception as error:
            raise InputError(f"The model raised {type(error).__name__}: {error}") from error
        if len(found) != len(texts):
            raise InputError(
                f"The model was given {count(len(texts), 'text')} and returned {count(len(found), 'answer')}."
            )
        return [*map(_answer, found)]


def label_texts(model: Model, texts: pl.Series, batch: int, journal: Path | None) -> tuple[pl.DataFrame, int]:
    """`label` and `score` for each text, and the number of texts that the model was asked about.

    Each batch is added to `journal` as it comes, so that a run that is killed loses one at most.
    """
    # Texts of a like length need the least padding.
    distinct = sorted(texts.drop_nulls().unique(), key=lambda text: (len(text), text))
    keys = {text: sha256(f"{model.name}\n{text}".encode()).hexdigest()[:32] for text in distinct}
    done = _read_journal(journal)
    left = [text for text in distinct if keys[text] not in done]
    with ExitStack() as stack, progress("Labelling the posts", len(left)) as advance:
        file = stack.enter_context(journal.open("a", encoding="utf-8")) if journal and left else None
        for start in range(0, len(left), batch):
            some = left[start : start + batch]
            answers = dict(zip(map(keys.__getitem__, some), model.answers(list(some)), strict=True))
            done |= answers
            if file:
                print(f"\n{json.dumps(answers)}", end="", file=file, flush=True)
            advance(len(some))
    rows = [(None, None) if text is None else tuple(done[keys[text]]) for text in texts]
    return _with_labels(pl.DataFrame(rows, {"label": pl.String, "score": pl.Float64}, orient="row")), len(
        left
    )


def _read_journal(journal: Path | None) -> dict[str, Answer]:
    done: dict[str, Answer] = {}
    for line in journal.read_bytes().splitlines() if journal and journal.exists() else ():
        with suppress(ValueError):  # a line that the kill cut short
            done |= json.loads(line)
    return done


def _with_labels(answers: pl.DataFrame) -> pl.DataFrame:
    """Bare numbers from 0 to 1 are the chance of yes. Any others are the label themselves."""
    score = pl.col("score")
    if answers["label"].count() or not answers["score"].count():
        return answers.with_columns(pl.col("label").fill_null(score.cast(pl.String)))
    if answers["score"].is_between(0, 1).all():
        return answers.with_columns(
            label=(score >= 0.5).replace_strict({True: "yes", False: "no"}, default=None)
        )
    return answers.with_columns(label=score.cast(pl.String), score=pl.lit(None, pl.Float64))


def _answer(found: Any) -> Answer:
    """From a label, a number, a label and its score, several labels, or a score for each label."""
    found = found.item() if hasattr(found, "item") else found
    match found:
        case None | "":
            return None, None
        case bool():
            return "yes" if found else "no", None
        case str() | Integral():
            return str(found).strip(), None
        case Real():
            return None, _score(found)
        case {"label": label, **rest}:
            return _answer(label)[0], _score(rest.get("score"))
        case [label, score] if not isinstance(score, str | Mapping) and isinstance(label, str | Integral):
            return _answer({"label": label, "score": score})
        case Mapping() if found and all(isinstance(score, Real) for score in found.values()):
            best = max(found, key=found.__getitem__)
            # Scores that do not add up to 1 are each label's own.
            exclusive = len(found) > 1 and abs(sum(found.values()) - 1) < 1e-3
            labels = [best] if exclusive else [label for label, score in found.items() if score >= 0.5]
            return "|".join(sorted(map(str, labels))) or NO_MATCH, float(found[best])
        case [*items] | set(items) if all(isinstance(item, str) for item in items):
            return "|".join(sorted(items)) or NO_MATCH, None
        case [*items] if all(
            isinstance(item, Mapping) and {"label", "score"} <= item.keys() for item in items
        ):
            return _answer({item["label"]: item["score"] for item in items})
    raise InputError(
        f"The model returned {str(found)[:80]} for a text. It must return a label, a number, a label and its score, "
        "or a score for each label."
    )


def _score(number: Any) -> float | None:
    try:
        return float(number) if number is not None and math.isfinite(float(number)) else None
    except (TypeError, ValueError):
        raise InputError(f"The model returned the score {str(number)[:80]}, which is no number.") from None


def _from_hub(name: str, classes: Sequence[str]) -> Model:
    transformers = import_extra("transformers", extra="labels")
    import_extra("torch", extra="labels")
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        known, kinds = list(config.id2label.values()), config.architectures or ()
        entails = any(label.lower().startswith("entail") for label in known)
        if not any(kind.endswith("ForSequenceClassification") for kind in kinds):
            raise InputError(
                f"{name} is no classifier ({listing(kinds)}), so its labels would be random. Choose one that is."
            )
        if entails != bool(classes):
            raise InputError(
                f"{name} is a zero-shot model. Say what to look for with --classes."
                if entails
                else f"{name} has labels of its own ({listing(known)}). Leave out --classes, or choose a zero-shot model."
            )
        task = "zero-shot-classification" if classes else "text-classification"
        pipeline = transformers.pipeline(task, name, trust_remote_code=False)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f'No model could be loaded from "{name}" ({reason}). Give its name on the Hub, a folder, or file.py:name.'
        ) from error
    if pipeline.tokenizer.model_max_length > 1e6:
        pipeline.tokenizer.model_max_length = LONGEST

    def call(texts: list[str]) -> Any:
        if not classes:
            return pipeline(texts, batch_size=len(texts), truncation=True, top_k=None)
        found = pipeline(texts, candidate_labels=list(classes), batch_size=len(texts))
        return [dict(zip(each["labels"], each["scores"], strict=True)) for each in found]

    if Path(name).is_dir():
        digests = "".join(file["sha256"] for file in start_hashing(name)())
        name, revision = Path(name).resolve().name, f"sha256:{sha256(digests.encode()).hexdigest()[:16]}"
    else:
        # The Hub's cache keeps each revision in a folder of its name.
        revision = Path(transformers.utils.cached_file(name, "config.json")).parent.name[:12]
    return Model(f"model {name}@{revision}" + f" for {', '.join(classes)}" * bool(classes), call)
