"""Flags to a config, the config to its verb, and the result to the terminal."""

import logging
import sys
from collections.abc import Sequence
from typing import Any

import tyro

import experiments
from data_pipeline.errors import InputError
from experiments.cli import terminal

VERBS = ("demo", "inspect", "simulate", "train", "evaluate", "table", "gradients", "report", "crossval")


def _show(result: Any, config: Any) -> None:
    if isinstance(result, experiments.Run):
        from experiments.reports.run_page import summary_page

        terminal.show(summary_page(result))
        terminal.tell(f"Report: {result.path / 'report.html'}")
        return
    if isinstance(result, experiments.Page):
        terminal.show(result)
    if hasattr(config, "out") and not getattr(config, "dry_run", False):
        terminal.tell(f"Wrote {config.out}")


def parse(arguments: Sequence[str] | None) -> Any:
    configs = {verb: getattr(experiments, verb.capitalize()) for verb in VERBS}
    description = "From a home's one power meter, tell what each appliance used."
    return tyro.extras.subcommand_cli_from_dict(configs, prog="nilm", description=description, args=arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    config = parse(arguments)
    log = logging.getLogger("nilmjax")
    log.handlers, log.propagate = [terminal.Teller()], False
    log.setLevel(logging.INFO)
    try:
        _show(getattr(experiments, type(config).__name__.lower())(config, terminal.progress), config)
    except BrokenPipeError:
        return 1
    except (InputError, OSError) as error:
        terminal.tell(f"Error: {error}")
        return 1
    except KeyboardInterrupt:
        terminal.tell("Interrupted. The same command resumes training from its last whole epoch.")
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
