"""Implements `slotproof audit`, which measures how well tasks tell skill from cheap tricks."""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, redirect_stdout

from slotproof._client.blocking import Client
from slotproof._errors import invalid_field
from slotproof._files.output import InputPath, OutputPath, whole_file
from slotproof._generation import GeneratorSettings
from slotproof._text import counted
from slotproof_cli.audit.gates import Gate, gated_figures, schema_of
from slotproof_cli.audit.page import render_page
from slotproof_cli.audit.text import print_audits
from slotproof_cli.flags.common import add_json_flag, add_service_flags, services, whole_number
from slotproof_cli.flags.runs import RUN_HELP
from slotproof_cli.flags.settings import add_episode_flags, add_generator_flags, read_settings
from slotproof_cli.output.terminal import note, progress
from slotproof_eval.audit.auditing import prepared_audit
from slotproof_eval.audit.call import audit
from slotproof_eval.audit.figures import SetReport, json_of
from slotproof_eval.audit.inputs import AuditRequest, Evidence, opened
from slotproof_eval.audit.sets import TaskSet


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "To set several side by side, name several files, or presets with commas between them, "
        "as in --difficulty easy,medium,hard,expert."
    )
    parser.add_argument(
        "tasks",
        type=InputPath,
        metavar="TASKS",
        nargs="*",
        help="a JSON or JSON Lines file of tasks, or - for standard input (default: generate)",
    )
    parser.add_argument(
        "--html", type=OutputPath, metavar="FILE", help="also write the report as one web page"
    )
    parser.add_argument(
        "--fail-if",
        action="append",
        default=[],
        metavar="CONDITION",
        help="exit with 1 if a figure of the JSON meets this, as in 'policies.random_valid>0.7' "
        "or 'flags.*>0'; may be repeated",
    )
    parser.add_argument(
        "--policy",
        action="append",
        default=[],
        dest="policies",
        metavar="FILE:FUNCTION",
        help="also play your own policy, written as for `eval --agent`; may be repeated",
    )
    parser.add_argument("--per-task", action="store_true", help="also give a row for each task")
    parser.add_argument(
        "--size-sample",
        type=whole_number(0),
        metavar="N",
        help="how many tasks a teacher plays to measure an episode's size (default: 4 to 32)",
    )
    add_json_flag(parser, "one JSON object, or a line for each set if there are several")
    group = parser.add_argument_group("finished runs, which measure each task's difficulty")
    group.add_argument(
        "--run",
        type=InputPath,
        action="append",
        default=[],
        dest="runs",
        metavar="RUN",
        help=f"{RUN_HELP}; may be repeated. Its tasks are audited unless you name others",
    )
    group.add_argument("--pool", action="store_true", help="take all the runs as one agent's")
    group.add_argument(
        "--keep",
        type=OutputPath,
        metavar="FILE",
        help="write the tasks whose episodes have mixed rewards here, as a task file",
    )
    add_generator_flags(parser, split="train", count="512 for train, 128 for eval")
    add_episode_flags(parser)
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    settings = read_settings(options)
    gates = [Gate.parse(condition) for condition in options.fail_if]
    if options.html in ("", "-"):
        raise invalid_field("--html", "must name a file, such as audit.html")
    request = AuditRequest(
        options.tasks,
        settings,
        names_generator=_names_generator(options, settings.generator),
        policies=options.policies,
        runs=options.runs,
        pool=options.pool,
        keep=options.keep,
        per_task=options.per_task,
        size_sample=options.size_sample,
        page=options.html,
    )
    with ExitStack() as stack:
        enter = stack.enter_context
        page = enter(whole_file(options.html)) if options.html else None
        # What a user's policy prints must not end up in the report.
        with redirect_stdout(sys.stderr):
            exams = enter(Client(env=options.env) if options.env else nullcontext())
            sets, evidence = enter(opened(request, exams))
            client = enter(Client(**enter(services(options, with_env=False))._asdict()))
            applying = _gates_of_each(client, sets, evidence, gates)
            prepared = enter(prepared_audit(client, sets, evidence))
        kept = enter(prepared.keeping(options.keep))
        with progress("Auditing", prepared.steps) as advance, redirect_stdout(sys.stderr):
            audits = prepared.reports(advance)
        if page:
            page.write(render_page(audits))

    if options.json:
        for audited in audits:
            print(json.dumps(json_of(audited)))
    else:
        print_audits(audits)
    sys.stdout.flush()
    for remark in audits[0].notes:
        note(f"slotproof: {remark}")
    if page:
        note(f"Wrote the report to {options.html}")
    if kept:
        note(f"Wrote {counted(kept, 'task')} with mixed rewards to {options.keep}")
    failures = [
        f"{audited.name}: {failure}"
        for audited, its_gates in zip(audits, applying, strict=True)
        for failure in _failures(audited, its_gates)
    ]
    if options.keep and not kept:
        failures.append(
            f"no task has a group with mixed rewards, so {options.keep} was not written"
        )
    for failure in failures:
        note(f"slotproof: {failure}")
    return 1 if failures else 0


def _names_generator(options: argparse.Namespace, generator: GeneratorSettings) -> bool:
    """`read_settings` always fills in the split and the overrides."""
    named = generator.model_fields_set - {"split", "overrides"}
    return bool(named or generator.overrides or options.split or generator.split != "train")


def _gates_of_each(
    client: Client, sets: Sequence[TaskSet], evidence: Evidence, gates: Sequence[Gate]
) -> list[list[Gate]]:
    """Refuses a misspelt preset or gate before the first set, and not after the last.

    In a mixed file, a gate applies to the families that have its figure.
    """
    schemas = [schema_of(audit(client, each.schema_requests), evidence) for each in sets]
    applying = [[gate for gate in gates if gate.applies_to(schema)] for schema in schemas]
    found = {(each.source, gate) for each, its in zip(sets, applying, strict=True) for gate in its}
    for each, schema in zip(sets, schemas, strict=True):
        for gate in gates:
            if (each.source, gate) not in found:
                raise gate.unknown_path(schema, each.source)
    return applying


def _failures(audited: SetReport, gates: Sequence[Gate]) -> list[str]:
    errors = [
        f"{name}, in {counted(count, 'episode')}: {error}"
        for name, played in audited.own_policies.items()
        for error, count in played["errors"].items()
    ]
    return errors + [failure for gate in gates for failure in gate.failures(gated_figures(audited))]
