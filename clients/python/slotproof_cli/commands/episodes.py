"""Implements `slotproof episodes`, which shows an episode, or lists or exports those in a store."""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

from grpc import StatusCode

from slotproof._client.blocking import Client
from slotproof._client.processes import private_services
from slotproof._errors import SlotproofError
from slotproof._files.output import InputPath
from slotproof._files.text import file_error
from slotproof._text import counted, quoted
from slotproof._transport.addresses import ENV_VARIABLE, STORE_VARIABLE
from slotproof._transport.channels import operator_token
from slotproof_cli.flags.common import (
    add_json_flag,
    add_service_flags,
    add_time_limit_flag,
    whole_number,
)
from slotproof_cli.flags.runs import (
    RUN_HELP,
    add_calendar_flag,
    add_tasks_flag,
    calendar_client,
    read_runs,
)
from slotproof_cli.output.episode import print_episode
from slotproof_cli.output.terminal import note, progress, say
from slotproof_eval.report.details import details_of
from slotproof_eval.results.reasons import reason_for
from slotproof_eval.results.sources import stored_episode
from slotproof_eval.runs.stored import EPISODES_FILE, TASKS_FILE, export, finished_episodes

_ROW = "{:<20}  {:<24}  {:<9}  {:<16}  {:>6}  {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(metavar="STEP", required=True)
    purpose = "print the episodes that are over, in the order in which they ended"
    listing = steps.add_parser("list", help=purpose, description=purpose, allow_abbrev=False)
    add_json_flag(listing, "a line of JSON for each episode")
    listing.set_defaults(step=_list)

    purpose = f"write those with a reward as {TASKS_FILE} and {EPISODES_FILE}, which `grade` reads"
    exporting = steps.add_parser("export", help=purpose, description=purpose, allow_abbrev=False)
    exporting.add_argument(
        "-o", dest="output", metavar="DIR", required=True, help="the folder to write to"
    )
    exporting.set_defaults(step=_export)

    purpose = "print one episode: its request, the reason for its reward, and each call and reply"
    showing = steps.add_parser("show", help=purpose, description=purpose, allow_abbrev=False)
    _add_show_arguments(showing)

    for step in (listing, exporting):
        step.set_defaults(run_step=_on_store)
        step.add_argument(
            "--since",
            type=_unix_seconds,
            default=0.0,
            metavar="TIME",
            help="only those that ended then or later, such as 2027-03-08T09:00 (UTC by default)",
        )
        source = step.add_mutually_exclusive_group()
        source.add_argument(
            "--env",
            metavar="ADDRESS",
            help=f"a running episode service's HOST:PORT (default: ${ENV_VARIABLE})",
        )
        source.add_argument(
            "--store",
            metavar="URL",
            help=f"or a store, to start a private service on (default: ${STORE_VARIABLE})",
        )


def _add_show_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run_step=_show)
    parser.add_argument(
        "source", nargs="?", type=InputPath, metavar="RUN", help=f"{RUN_HELP} (default: the store)"
    )
    parser.add_argument("id", metavar="ID", help="an episode's id or, in a RUN, a task's id")
    parser.add_argument(
        "--rollout", type=whole_number(0), metavar="N", help="which of the task's, from 0"
    )
    parser.add_argument("--full", action="store_true", help="cut no call or reply short")
    parser.add_argument(
        "--store", metavar="URL", help=f"a store to read, with no RUN (default: ${STORE_VARIABLE})"
    )
    add_json_flag(parser, "the episode's record, with the reason for its reward")
    add_tasks_flag(parser)
    add_calendar_flag(parser)
    add_time_limit_flag(parser)
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    options.run_step(options)
    return 0


def _on_store(options: argparse.Namespace) -> None:
    with _client(options) as client:
        options.step(options, client)


def _show(options: argparse.Namespace) -> None:
    if options.source is not None:
        (source,) = read_runs([options.source], options)
    elif os.path.exists(options.id):
        raise file_error(options.id, "is a run; add the id of the task to show")
    else:
        # A store that is named outranks the address in the environment.
        options.env = None if options.store else options.env
        with _client(options) as client:
            source = stored_episode(client, options.id)
    episode = source.episode(options.id, options.rollout)
    digest = episode.result.task_digest
    if options.json:
        say(json.dumps(episode.record() | {"reason": reason_for(episode.result)._asdict()}))
        return
    with ExitStack() as stack:
        drawer = calendar_client([source], options, stack)
        (detail,) = details_of(source.tasks.get(digest), [episode], drawer, options.time_limit)
    print_episode(detail, source.labels(digest), full=options.full)
    if options.rollout is None and (count := len(source.by_task[digest])) > 1:
        note(f"This task has {count:,} rollouts; choose another with --rollout.")


@contextmanager
def _client(options: argparse.Namespace) -> Iterator[Client]:
    env = options.env or (None if options.store else os.environ.get(ENV_VARIABLE))
    store = options.store or os.environ.get(STORE_VARIABLE)
    if not env and not store:
        raise SlotproofError(
            StatusCode.FAILED_PRECONDITION,
            "say where the episodes are: --env ADDRESS for a running service, or a store such as "
            "--store slotproof.db",
        )
    with (
        private_services(
            env=env, store=store, token=operator_token(), with_oracle=False, only_listing=True
        ) as ends,
        Client(env=ends.env, token=ends.token) as client,
    ):
        yield client


def _list(options: argparse.Namespace, client: Client) -> None:
    count = 0
    for count, finished in enumerate(finished_episodes(client, options.since), 1):
        if options.json:
            say(json.dumps(finished.record()))
            continue
        if count == 1:
            say(_ROW.format("ended", "episode", "outcome", "reason", "reward", "task"))
        episode = finished.episode
        reward = "" if episode.reward is None else f"{episode.reward:.3f}"
        when = f"{finished.ended_at:%Y-%m-%dT%H:%M:%SZ}"
        cells = (episode.episode_id, episode.outcome, episode.end_reason, reward, episode.task_id)
        say(_ROW.format(when, *cells))
    if not count:
        note(f"No episode has ended{' since then' if options.since else ''}.")


def _export(options: argparse.Namespace, client: Client) -> None:
    paths = [os.path.join(options.output, name) for name in (TASKS_FILE, EPISODES_FILE)]
    if taken := next(filter(os.path.lexists, paths), None):
        raise file_error(taken, "already exists; export to another folder")
    with progress("Exporting", None) as advance:
        written, failed = export(client, options.since, options.output, advance)
    left_out = f", and left out {failed:,} that failed and so had no reward" if failed else ""
    if written:
        note(f"Wrote {counted(written, 'episode')} to {options.output}{left_out}.")
        note(f"To check their rewards, run: slotproof grade {' '.join(paths)}")
    else:
        note(f"Found no episode with a reward{left_out}, so the files are empty.")


def _unix_seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        problem = f"{quoted(text)} is not a time; write it like 2027-03-08 or 2027-03-08T09:00:00Z"
        raise argparse.ArgumentTypeError(problem) from None
