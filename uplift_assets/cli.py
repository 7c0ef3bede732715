"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import argparse
import errno
import io
import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from uplift_assets.errors import DiskError, InputError, counted, listing, suggestion
from uplift_assets.files.disks import naming_disk_errors
from uplift_assets.files.release import VERSION

if TYPE_CHECKING:
    from uplift_assets import Evaluation, Policy, Study

Arguments = argparse.Namespace
_EPILOG = """\
start here:
  uplift-assets demo                     see it work on a simulated trial
  uplift-assets init trial.csv           draft study.toml from your own file
  uplift-assets evaluate study.toml      print the verdict and write out/report.html

exit status: 0 done; 1 a run or a disk failed, or --require-better was not met; 2 bad input; 130 interrupted
"""


def _say(*lines: str) -> None:
    from uplift_assets.report.summary import for_a_terminal

    print("\n".join(map(for_a_terminal, lines)))


def _command_line(*words: object) -> str:
    """Quoted for this system's shell."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([str(word) for word in words])


def _demo(arguments: Arguments) -> int:
    from uplift_assets.pipeline.demo import write_demo

    study = write_demo(Path(arguments.folder))
    print(f"Simulated two weeks of a discount trial in {arguments.folder}.", file=sys.stderr)
    status = _backfill(Arguments(study=study, first=None, last=None))
    program = "uplift-assets" if _on_path() else sys.argv[0]
    _say(f"To see the runs and checks in the Dagster UI: {_command_line(program, 'ui', study)}")
    return status


def _on_path() -> bool:
    import shutil

    return bool(shutil.which("uplift-assets")) or sys.argv[0].endswith(".py")


def _init(arguments: Arguments) -> int:
    from uplift_assets.files.atomic import replacing
    from uplift_assets.inputs.draft import draft_study
    from uplift_assets.inputs.draft.guesses import Told

    out = Path(arguments.out)
    if out.exists():
        raise InputError(f"{out} already exists. Move it, or choose another file with --out.")
    told = Told(arguments.kind, arguments.arm, arguments.control, tuple(arguments.outcome), arguments.sheet)
    text, guesses = draft_study(arguments.data, out.absolute().parent, told)
    with replacing(out) as draft:
        draft.write_text(text, encoding="utf-8")
    _say(f"Wrote {out}. Please check what was found:", *(f"  {guess}" for guess in guesses))
    _say(f"Then run: {_command_line('uplift-assets', 'evaluate', out)}")
    return 0


def _evaluate(arguments: Arguments) -> int:
    from uplift_assets import Study, Totals, evaluate

    study, required = Study.load(arguments.study), arguments.require_better
    if required is not None and required not in study.challengers:
        hint = suggestion(required, study.challengers) if study.challengers else "The study has none."
        raise InputError(f"--require-better: {required!r} is not a challenger of {study.baseline!r}. {hint}")
    totals = Totals.load(arguments.totals) if arguments.totals else None
    result = evaluate(study, totals, start=arguments.first, end=arguments.last)
    result.write(arguments.out)
    print(result)
    _say(f"Report: {Path(arguments.out, 'report.html')}")
    verdicts = {(row.model, row.baseline): row.verdict for row in result.verdicts.itertuples()}
    if required is not None and (verdict := verdicts[required, study.baseline]) != "better":
        print(f"--require-better: the verdict on {required!r} is {verdict}.", file=sys.stderr)
        return 1
    return 0


def _totals(arguments: Arguments) -> int:
    from uplift_assets import Totals

    Totals.of(arguments.study, start=arguments.first, end=arguments.last).save(arguments.out)
    _say(f"Wrote {arguments.out}. Use it with: uplift-assets evaluate STUDY --totals {_command_line(arguments.out)}")
    return 0


def _result(arguments: Arguments, study: "Study") -> "Evaluation":
    """For a policy or a plan, which need only the RAS curve of all rows."""
    from uplift_assets import Totals, evaluate

    if arguments.totals:
        return evaluate(study, Totals.load(arguments.totals), start=arguments.first, end=arguments.last)
    if study.kind == "uplift":
        estimate = study.estimate.model_copy(update={"curves": ["ras"]})
        study = study.model_copy(update={"estimate": estimate, "data": study.data.model_copy(update={"segments": []})})
    return evaluate(study, start=arguments.first, end=arguments.last)


def _policy_to_run(arguments: Arguments) -> "Policy":
    from uplift_assets import Policy, Study

    limits = {name: getattr(arguments, name) for name in ("budget", "total_budget", "subsidy_rate")}
    if arguments.study.lower().endswith(".json"):
        if any(each is not None for each in (*limits.values(), arguments.model, arguments.first, arguments.last)):
            raise InputError("A saved policy already has its model, budget and dates. Give the study to change them.")
        return Policy.load(arguments.study).made_from([arguments.study])
    study = Study.load(arguments.study)
    if arguments.model is None and len(study.models) > 1:
        raise InputError(f"Say which model with --model. {suggestion('', study.models)}")
    model = arguments.model or next(iter(study.models), study.baseline)
    logging.getLogger("uplift_assets").addHandler(logging.NullHandler())  # the policy's own words are printed
    return _result(arguments, study).policy(model, **limits, insist=arguments.insist)


def _allocate(arguments: Arguments) -> int:
    from uplift_assets.files.atomic import refuse_to_overwrite
    from uplift_assets.report.summary import profile_text
    from uplift_assets.uplift.policy.allocation import unit_files

    policy = _policy_to_run(arguments)
    if arguments.save_policy:  # before anything is written
        refuse_to_overwrite(
            arguments.save_policy, [*policy.inputs, *unit_files(policy, arguments.units), arguments.out]
        )
    profile = policy.profile(arguments.units, arguments.by) if arguments.by else None
    counts = policy.allocate_to(arguments.units, arguments.out, roi=arguments.roi)
    if arguments.save_policy:
        policy.save(arguments.save_policy)
    _say(f"Wrote {arguments.out}. {policy}", *(f"  {arm}: {count:,}" for arm, count in counts.items()))
    if profile is not None:
        print(f"\n{profile_text(profile)}")
    return 0


def _plan(arguments: Arguments) -> int:
    from uplift_assets import Study

    wish = {name: getattr(arguments, name) for name in ("gain", "power", "rows", "days", "model")}
    _say(*str(_result(arguments, Study.load(arguments.study)).plan(**wish)).split("\n"))
    return 0


def _budget(text: str) -> float | str:
    return text if text == "best" else float(text)


def _backfill(arguments: Arguments) -> int:
    from uplift_assets import Study
    from uplift_assets.pipeline.backfill import backfill
    from uplift_assets.study.dates import Dates

    done = backfill(Study.load(arguments.study), Dates.between(arguments.first, arguments.last))
    _say(*done.lines)
    for error in done.errors:
        print(error, file=sys.stderr)
    return 1 if done.errors else 0


def _erase(arguments: Arguments) -> int:
    from uplift_assets import Study
    from uplift_assets.pipeline.erase import erase
    from uplift_assets.study.dates import Dates

    dates = Dates.between(arguments.first, arguments.last)
    if bool(dates) == bool(arguments.client):
        raise InputError("Say what to erase: either --client, or dates with --from and --to.")
    erased = erase(Study.load(arguments.study), dates, arguments.client, dry_run=arguments.dry_run)
    deleted, rewritten = counted(len(erased.deleted), "file"), counted(len(erased.rewritten), "file")
    if arguments.dry_run:
        _say(*(f"  {file.name}" for file in erased.deleted + erased.rewritten))
        _say(f"This would delete {deleted} and rewrite {rewritten}.")
    elif dates:
        _say(f"Deleted {deleted}. Days that the input still holds come back unless they are in data.skip_dates.")
    else:
        _say(f"Erased {counted(erased.rows, 'row')}: deleted {deleted} and rewrote {rewritten}.")
    if erased.unknown_clients:
        _say(f"No stored file names {listing(erased.unknown_clients)}.")
    if (erased.deleted or erased.rewritten) and not arguments.dry_run:
        _say("The sensor, or `uplift-assets backfill`, redoes the results that rested on those rows.")
    return 0


def _ui(arguments: Arguments) -> int:
    from uplift_assets.pipeline.ui import serve

    return 1 if serve(arguments.studies, arguments.port) else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="uplift-assets",
        description="Would the new model earn more at your budget, how sure is that, and can the data be trusted?",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(run: Callable[[Arguments], int], about: str, *, on_study: bool = False) -> argparse.ArgumentParser:
        sub = commands.add_parser(run.__name__[1:], help=about, description=about[0].upper() + about[1:] + ".")
        sub.set_defaults(run=run)
        if on_study:
            also = ", or a saved policy (.json)" if run is _allocate else ""
            sub.add_argument("study", metavar="STUDY", help=f"the study file{also}")
            sub.add_argument("--from", dest="first", metavar="DATE", help="the trial's first date to use, YYYY-MM-DD")
            sub.add_argument("--to", dest="last", metavar="DATE", help="its last date, included")
        return sub

    demo = command(_demo, "simulate a trial, run it through Dagster and print the verdict")
    demo.add_argument("folder", metavar="DIR", nargs="?", default="demo", help="where to put it (default: demo)")
    init = command(_init, "draft a commented study from a file's columns")
    init.add_argument("data", metavar="DATA", help="a Parquet, CSV, JSON Lines, xlsx or Stata file, folder or pattern")
    init.add_argument("--out", metavar="FILE", default="study.toml", help="the study to write (default: study.toml)")
    init.add_argument("--arm", metavar="COLUMN", help="the column with the arm that each row got")
    init.add_argument("--control", metavar="LABEL", help="the arm that the others are measured against")
    init.add_argument("--outcome", metavar="COLUMN", action="append", default=[], help="the objective; repeat for more")
    init.add_argument("--kind", choices=["uplift", "forecast"], help="a trial, or values beside their forecasts")
    init.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook")
    evaluate = command(_evaluate, "print the verdict, and write the tables and report.html", on_study=True)
    evaluate.add_argument("--out", metavar="DIR", default="out", help="where to write them (default: out)")
    evaluate.add_argument("--require-better", metavar="MODEL", help="exit with 1 unless MODEL beats the baseline")
    totals = command(_totals, "sum the rows once, so that other budgets can be tried at once", on_study=True)
    totals.add_argument("--out", metavar="FILE", default="totals.parquet", help="(default: totals.parquet)")
    allocate = command(_allocate, "give each unit the arm that a model's policy chooses at a budget", on_study=True)
    allocate.add_argument("units", metavar="UNITS", help="the units, with the model's predictions")
    allocate.add_argument("--model", help="whose policy, or best_mix; needed if the study has several")
    allocate.add_argument("--budget", type=_budget, help="extra cost per unit, or best (default: the verdict's)")
    allocate.add_argument("--total-budget", type=float, metavar="SUM", help="for the whole of decision.population")
    allocate.add_argument("--subsidy-rate", type=float, metavar="RATE", help="cost over revenue, in place of a budget")
    allocate.add_argument("--out", metavar="FILE", required=True, help="a .csv or .parquet file of unit and arm")
    allocate.add_argument("--insist", action="store_true", help="even if the trial failed a check")
    allocate.add_argument("--save-policy", metavar="FILE", help="also save the policy, as JSON")
    allocate.add_argument("--roi", action="store_true", help="also write each unit's predicted ROI")
    allocate.add_argument("--by", metavar="COLUMN", nargs="+", default=[], help="print who gets which arm, by these")
    plan = command(_plan, "say how large the next trial must be, and how to share it among the arms", on_study=True)
    plan.add_argument("--gain", type=float, help="the true gain per unit to show (default: this trial's estimate)")
    plan.add_argument("--power", type=float, default=0.8, help="the chance of showing it (default: 0.8)")
    plan.add_argument("--rows", type=float, help="in place of a gain: find the least that so many rows show")
    plan.add_argument("--days", type=float, help="or that so many days do")
    plan.add_argument("--model", help="the challenger (default: the one that is furthest ahead)")
    for reads_totals in (evaluate, allocate, plan):
        reads_totals.add_argument("--totals", metavar="FILE", help="use these totals, and read no rows of the trial")
    command(_backfill, "materialize days and their windows in Dagster, skipping what is up to date", on_study=True)
    erase = command(_erase, "delete dates, or clients, from every file of the store", on_study=True)
    erase.add_argument("--client", metavar="ID", nargs="+", action="extend", default=[], help="their ids")
    erase.add_argument("--dry-run", action="store_true", help="only list the files")
    ui = command(_ui, "start the Dagster UI, schedule and sensor on 127.0.0.1")
    ui.add_argument("studies", metavar="STUDY", nargs="+", help="one or more study files")
    ui.add_argument("--port", type=int, default=3000, help="(default: 3000)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_args(argv)
    if "run" not in arguments:
        parser.print_help()
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an old Windows console lacks some signs
    try:
        with naming_disk_errors("A file"):
            status = int(arguments.run(arguments))
            sys.stdout.flush()
            return status
    except InputError as error:
        print(f"uplift-assets: {error}", file=sys.stderr)
        return 1 if isinstance(error, DiskError) else 2
    except KeyboardInterrupt:
        return 130
    except OSError as error:  # a closed pipe, as under `| head`. Python would fail again on flushing at exit
        if error.errno != (errno.EINVAL if os.name == "nt" else errno.EPIPE) or error.filename:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
