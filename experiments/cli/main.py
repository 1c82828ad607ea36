"""Flags to a config, the config to its verb, and the result to the terminal."""

import json
import logging
import sys
from collections.abc import Sequence
from typing import Any

import tyro

import experiments
from data_pipeline.errors import InputError
from experiments.cli import terminal

VERBS = (
    *("disaggregate", "stream", "demo", "train", "evaluate", "table", "gradients", "report", "crossval"),
    *("inspect", "download", "simulate", "weights"),
)


def _show(result: Any, config: Any) -> int:
    if isinstance(result, experiments.Run):
        import jax

        from experiments.reports.run_page import summary_page

        if not (getattr(config, "hosts", None) and jax.process_index()):
            terminal.show(summary_page(result))
            terminal.tell(f"Report: {result.path / 'report.html'}")
        return 0
    if isinstance(result, experiments.Page):
        terminal.show(result)
    if not getattr(config, "dry_run", False):
        for path in filter(None, (getattr(config, "out", None), getattr(config, "report", None))):
            terminal.tell(f"Wrote {path}")
    for error in getattr(result, "errors", []):
        terminal.tell(f"Error: {error}")
    return int(bool(getattr(result, "errors", [])))


def _stream(config: Any) -> int:
    import pyarrow

    from data_pipeline.meters.text import PIECE_BYTES
    from experiments.commands.stream import stream_bytes

    # A stream parses a few lines at a time, and Arrow's own allocator would set aside far more than they need.
    pyarrow.set_memory_pool(pyarrow.system_memory_pool())
    arrived = iter(lambda: sys.stdin.buffer.read1(PIECE_BYTES), b"")  # type: ignore[union-attr]
    for estimate in stream_bytes(config, arrived):
        sys.stdout.write(json.dumps(estimate) + "\n")
        sys.stdout.flush()
    return 0


def parse(arguments: Sequence[str] | None) -> Any:
    configs = {verb: getattr(experiments, verb.capitalize()) for verb in VERBS}
    description = "From a home's one power meter, tell what each appliance used."
    return tyro.extras.subcommand_cli_from_dict(
        configs, prog="nilm", description=description, args=arguments, config=(tyro.conf.DisallowNone,)
    )


def main(arguments: Sequence[str] | None = None) -> int:
    terminal.set_up()
    config = parse(arguments)
    verb, log = type(config).__name__.lower(), logging.getLogger("nilmjax")
    log.handlers, log.propagate = [terminal.Teller()], False
    log.setLevel(logging.INFO)
    try:
        if verb == "stream":
            return _stream(config)
        return _show(getattr(experiments, verb)(config, terminal.progress), config)
    except BrokenPipeError:
        return 1
    except (InputError, OSError) as error:
        terminal.tell(f"Error: {error}")
        return 1
    except KeyboardInterrupt:
        trains = verb in ("demo", "train", "table", "crossval", "weights")
        terminal.tell("Interrupted." + " The same command resumes training from its last whole epoch." * trains)
        return 130


if __name__ == "__main__":
    sys.exit(main())
