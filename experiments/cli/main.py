"""The `nilm` command: parse the flags into a config, run its command, and show the result."""

import json
import logging
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import tyro

import experiments
from data_pipeline.errors import InputError
from experiments.cli import terminal
from experiments.tasks import MODELS

DESCRIPTION = "From a home's one power meter, tell what each appliance used."
COMMANDS = (
    "disaggregate",
    "stream",
    "demo",
    "train",
    "evaluate",
    "table",
    "gradients",
    "report",
    "crossval",
    "inspect",
    "download",
    "simulate",
    "weights",
)
# Importing JAX would be most of these commands' time.
COMMANDS_WITHOUT_JAX = ("report", "inspect", "download", "simulate")
COMMANDS_THAT_TRAIN = ("demo", "train", "table", "crossval", "weights")
COMMANDS_WITH_A_MODEL = ("train", "crossval")

EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_INTERRUPTED = 130


def _parse_flags(arguments: Sequence[str]) -> Any:
    configs = {command: getattr(experiments, command.capitalize()) for command in COMMANDS}
    return tyro.extras.subcommand_cli_from_dict(
        configs, prog="nilm", description=DESCRIPTION, args=arguments, config=(tyro.conf.DisallowNone,)
    )


def parse(arguments: Sequence[str]) -> Any:
    """The config that a command line describes. For `--help` or a malformed flag, tyro prints its text and exits."""
    asks_for_help = "--help" in arguments or "-h" in arguments
    models = [word for word in arguments if word in MODELS]
    if asks_for_help and models and arguments[0] in COMMANDS_WITH_A_MODEL:
        # A model's settings take JAX to list, so only this kind of help imports it.
        from experiments.cli.model_help import show_settings

        with suppress(SystemExit):
            _parse_flags([arguments[0], "--help"])
        show_settings(arguments[0], models[0])
    return _parse_flags(arguments)


def _show_run(run: "experiments.Run", config: Any) -> None:
    import jax

    from experiments.reports.run_page import summary_page

    # Where several hosts train together, the first one speaks for all.
    if getattr(config, "hosts", None) and jax.process_index() > 0:
        return
    terminal.show(summary_page(run))
    terminal.tell(f"Report: {run.path / 'report.html'}")


def _show_result(result: Any, config: Any) -> int:
    """Print a command's result and name the files that it wrote. Returns the exit code."""
    if isinstance(result, experiments.Run):
        _show_run(result, config)
        return EXIT_SUCCESS

    errors: Sequence[str] = ()
    if isinstance(result, experiments.Page):
        terminal.show(result)
        errors = result.errors
    if not getattr(config, "dry_run", False):
        for flag in ("out", "report"):
            path = getattr(config, flag, None)
            if path:
                terminal.tell(f"Wrote {path}")
    for error in errors:
        terminal.tell(f"Error: {error}")
    return EXIT_FAILURE if errors else EXIT_SUCCESS


def _stream(config: "experiments.Stream") -> int:
    """Read stdin as it arrives, and write each estimate at once."""
    import pyarrow

    from data_pipeline.meters.text import PIECE_BYTES
    from experiments.commands.stream import stream_bytes

    # A stream parses a few lines at a time, and Arrow's own allocator would set aside far more than they need.
    pyarrow.set_memory_pool(pyarrow.system_memory_pool())
    read_what_has_arrived = partial(sys.stdin.buffer.read1, PIECE_BYTES)  # type: ignore[union-attr]
    for estimate in stream_bytes(config, iter(read_what_has_arrived, b"")):
        sys.stdout.write(json.dumps(estimate) + "\n")
        sys.stdout.flush()
    return EXIT_SUCCESS


def _run(command: str, config: Any) -> int:
    if command not in COMMANDS_WITHOUT_JAX:
        experiments.keep_compilations()
    if command == "stream":
        return _stream(config)
    result = getattr(experiments, command)(config, terminal.progress)
    return _show_result(result, config)


def _send_log_to_terminal() -> None:
    log = logging.getLogger("nilmjax")
    log.handlers = [terminal.LogHandler()]
    log.propagate = False
    log.setLevel(logging.INFO)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return its exit code."""
    terminal.escape_missing_letters()
    _send_log_to_terminal()
    config = parse(sys.argv[1:] if arguments is None else arguments)
    command = type(config).__name__.lower()
    try:
        return _run(command, config)
    except BrokenPipeError:
        return EXIT_FAILURE
    except (InputError, OSError) as error:
        terminal.tell(f"Error: {error}")
        return EXIT_FAILURE
    except KeyboardInterrupt:
        if command in COMMANDS_THAT_TRAIN:
            terminal.tell("Interrupted. The same command resumes training from its last whole epoch.")
        else:
            terminal.tell("Interrupted.")
        return EXIT_INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
