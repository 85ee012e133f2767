"""The tree of commands, and the exit status."""

import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from skewscope import COMMANDS
from skewscope.cli.binding import bind
from skewscope.cli.display import show_error
from skewscope.errors import InputError
from skewscope.report.provenance import version

GROUPS = {
    "feed": "Audit the ranking of a feed, and plan or interpret an experiment on it.",
    "labels": "Label posts by rules or a model, and draw a sample for people to check.",
    "study": "Keep a study in one file, and share it.",
    "ads": "Audit the targeting, delivery and explanations of ads.",
    "model": "Find what drives a model's decisions, and what it exaggerates.",
    "words": "Measure associations in embeddings.",
    "relevance": "Evaluate the personal feed filter.",
}
BAD_INPUT, INTERRUPTED = 2, 130


def build_app() -> App:
    app = App(
        name="skewscope",
        help="Measure what algorithms show, hide and amplify. Start with `skewscope demo`.",
        version=version,
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        result_action="return_value",
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    app.register_install_completion_command(add_to_startup=False)
    for order, function in enumerate(COMMANDS):
        *group, name = vars(function)["command_path"].split()
        if group and group[0] not in app:
            app.command(App(name=group[0], help=GROUPS[group[0]], sort_key=order))
        (app[group[0]] if group else app).command(bind(function), name=name, sort_key=order)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        return build_app()(list(arguments)) or 0
    except CycloptsError:
        return BAD_INPUT
    except InputError as error:
        show_error(str(error))
        return BAD_INPUT
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        show_error(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def main() -> None:
    sys.exit(run(sys.argv[1:]))
