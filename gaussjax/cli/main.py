"""The `gaussjax` command."""

import sys
from collections.abc import Sequence

import tyro

from gaussjax.cli.audit import Audit
from gaussjax.cli.bench import Bench
from gaussjax.cli.compare import Compare
from gaussjax.cli.convert import Convert
from gaussjax.cli.demo import Demo
from gaussjax.cli.process import prepare_process
from gaussjax.cli.train import Train


def main(args: Sequence[str] | None = None) -> None:
    """Runs a command. A user's mistake ends it with one line and a non-zero status."""
    try:
        command = tyro.cli(
            Demo | Train | Compare | Audit | Convert | Bench,  # type: ignore[call-overload]
            prog="gaussjax",
            description="Measure and fix the shift sensitivity of vision models.",
            args=args,
            config=(tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff),
        )
        prepare_process()
        command.run()
    except (ValueError, OSError) as error:
        sys.exit(f"gaussjax: {error}")
    except KeyboardInterrupt:
        print(
            "gaussjax: interrupted; the same command resumes after the last saved epoch.",
            file=sys.stderr,
        )
        sys.exit(130)
