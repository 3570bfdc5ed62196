"""slotproof find"""

import argparse
import os
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from slotproof._calendars import typed
from slotproof._calendars.invitation import invitation
from slotproof._calendars.local_times import local_time
from slotproof._calendars.people import People
from slotproof._calendars.reader import CalendarFile
from slotproof._calendars.task import Attendee, build_task
from slotproof._calendars.values import DAY_SECONDS, Span
from slotproof._cli import find_view
from slotproof._cli.options import add_json_flag, add_service_flags, services, whole_number
from slotproof._cli.terminal import note
from slotproof._client.blocking import Client
from slotproof._errors import invalid_field
from slotproof._files.output import whole_file
from slotproof._files.text import display_name, file_error
from slotproof._models.agenda import MAX_DAYS
from slotproof._models.agenda_answers import AgendaSolution
from slotproof._text import quoted
from slotproof._zones import zone_named

T = TypeVar("T")

_MOST_FILES = 100
_MINUTES = whole_number(1, MAX_DAYS * 24 * 60)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("calendars", nargs="+", metavar="ICS", help="an iCalendar file for each person")
    add("--minutes", type=_MINUTES, required=True, metavar="N", help="the meeting's length")
    for flag, name, what in (
        ("--from", "start", "a date, a local time, or a time with an offset"),
        ("--to", "end", "likewise, and excluded: a date ends the search as that day begins"),
    ):
        add(flag, dest=name, type=_checked(typed.time), required=True, metavar="TIME", help=what)
    add(
        "--zone",
        type=_checked(typed.zone),
        help="the zone of files that name none, and of --from and --to "
        "(default for those two: the first person's)",
    )
    add(
        "--hours",
        type=_checked(typed.hours),
        default=(),
        metavar="HH:MM-HH:MM",
        help="when people can meet, each on their own clock (default: at any hour)",
    )
    add(
        "--days",
        type=_checked(typed.weekdays),
        default=(),
        help="the days on which they can, such as mon-fri (default: every day)",
    )
    add(
        "--step-minutes",
        type=_MINUTES,
        default=15,
        metavar="N",
        help="the time between possible starts, counted from --from (default: 15)",
    )
    add(
        "--alternatives",
        type=whole_number(1, 1_000),
        default=10,
        metavar="N",
        help="how many times to list, the best included (default: 10)",
    )
    add = parser.add_argument_group(
        "one person (NAME is their file, with or without .ics)"
    ).add_argument
    for flag, value, what in (
        ("--person-zone", "=ZONE", "replaces the zone of their file"),
        ("--person-hours", "=HH:MM-HH:MM", "replaces --hours"),
        ("--person-days", "=DAYS", "replaces --days"),
        ("--person-email", "=ADDRESS", "for the invitation, which the first person organizes"),
        ("--optional", "", "the meeting can take place without them"),
    ):
        add(flag, action="append", default=[], metavar=f"NAME{value}", help=what)
    add = parser.add_argument_group("files to write").add_argument
    add("--save-task", metavar="FILE", help="the agenda task, which `slotproof solve` reads")
    add("--save-invitation", metavar="FILE", help="the best time, as an .ics file")
    add("--title", default="Meeting", help="the invitation's title (default: Meeting)")
    add_json_flag(parser, "what `solve` prints, with the ranked alternatives")
    add_service_flags(parser)


def run(options: argparse.Namespace) -> int:
    _check_files(options)
    people = People(options.calendars)
    zones = _for_each("--person-zone", options.person_zone, people, typed.zone)
    files = [
        CalendarFile(path, zone=zones.get(n), default_zone=options.zone)
        for n, path in enumerate(options.calendars)
    ]
    searched, range_zone = _searched_range(options, files)
    attendees = _attendees(options, people, files, searched)
    task = build_task(
        attendees, searched, minutes=options.minutes, step_minutes=options.step_minutes
    )
    if options.save_task:
        with whole_file(options.save_task) as file:
            print(task.model_dump_json(), file=file)
    with (
        services(options, with_env=False) as endpoints,
        Client(**endpoints._asdict()) as client,
    ):
        solution = client.solve(task, max_alternatives=options.alternatives)
    assert isinstance(solution, AgendaSolution)
    found = any(find_view.is_attended(best, attendees) for best in solution.schedule)
    if options.json:
        note(find_view.searched_range(task, range_zone))
        if solution.schedule and not found:
            note("slotproof: nobody can attend at any start")
        print(solution.model_dump_json())
    else:
        find_view.show(task, range_zone, attendees, solution)
    if options.save_invitation:
        if not found:
            note("slotproof: no time was found, so no invitation was written")
            return 1
        text = invitation(
            solution.schedule[0], attendees, minutes=options.minutes, title=options.title
        )
        with whole_file(options.save_invitation) as file:
            file.write(text)
    return 1 if solution.status == "UNKNOWN" else 0


def _checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    def checked(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


def _check_files(options: argparse.Namespace) -> None:
    if len(options.calendars) > _MOST_FILES:
        raise invalid_field("ICS", f"give at most {_MOST_FILES} files")
    taken = {os.path.realpath(path) for path in options.calendars}
    outputs = {"--save-task": options.save_task, "--save-invitation": options.save_invitation}
    for flag, path in outputs.items():
        if path in ("-", ""):
            raise invalid_field(flag, "needs a file's name, since the answer is what is printed")
        if path and os.path.realpath(path) in taken:
            problem = "is also read or written by this command; choose another file"
            raise invalid_field(flag, f"{quoted(path)} {problem}")
        if path:
            taken.add(os.path.realpath(path))


def _for_each(
    flag: str, pairs: Sequence[str], people: People, parse: Callable[[str], T]
) -> dict[int, T]:
    """The values of NAME=VALUE flags, by the person's position."""
    values = {}
    for pair in pairs:
        name, equals, text = pair.rpartition("=")
        if not equals:
            raise invalid_field(flag, f"{quoted(pair)} names nobody; write it like NAME=VALUE")
        position = _position(flag, name, people)
        if position in values:
            raise invalid_field(flag, f"is given twice for {quoted(name)}; keep one")
        try:
            values[position] = parse(text)
        except ValueError as error:
            raise invalid_field(flag, str(error)) from None
    return values


def _position(flag: str, name: str, people: People) -> int:
    try:
        return people.index_of(name)
    except ValueError as error:
        raise invalid_field(flag, str(error)) from None


def _searched_range(options: argparse.Namespace, files: Sequence[CalendarFile]) -> tuple[Span, str]:
    """The range, and the zone in which a date or a local time was read."""

    def read_in(zone: str) -> Span:
        ends: list[datetime] = [options.start, options.end]
        return Span(
            *(int(e.replace(tzinfo=e.tzinfo or zone_named(zone)).timestamp()) for e in ends)
        )

    start, end = read_in("UTC")
    roughly = Span(start, min(max(start + 1, end), start + MAX_DAYS * DAY_SECONDS))
    zone = options.zone or next(filter(None, (file.zone(roughly) for file in files)), None)
    if zone is None and not (options.start.tzinfo and options.end.tzinfo):
        note("slotproof: no file names a zone, so --from and --to are in UTC; --zone changes that")
    zone = zone or "UTC"
    searched = read_in(zone)
    length = timedelta(seconds=searched.end - searched.start)
    if length < timedelta(minutes=options.minutes):
        first, last = (local_time(datetime.fromtimestamp(at, UTC), zone) for at in searched)
        raise invalid_field(
            "--to",
            f"from {first} up to {last} there is no room for --minutes {options.minutes}; "
            "give a later --to, which is itself excluded",
        )
    if length > timedelta(days=MAX_DAYS):
        raise invalid_field("--to", f"is more than {MAX_DAYS} days after --from; search fewer days")
    return searched, zone


def _attendees(
    options: argparse.Namespace, people: People, files: Sequence[CalendarFile], searched: Span
) -> list[Attendee]:
    hours = _for_each("--person-hours", options.person_hours, people, typed.hours)
    days = _for_each("--person-days", options.person_days, people, typed.weekdays)
    emails = _for_each("--person-email", options.person_email, people, typed.email)
    optional = {_position("--optional", name, people) for name in options.optional}
    attendees = []
    for n, (path, name, file) in enumerate(
        zip(options.calendars, people.names, files, strict=True)
    ):
        reading = file.read(searched)
        for remark in reading.notes:
            note(f"slotproof: {display_name(path)}: {remark}")
        attendee = Attendee(
            name=name,
            zone=reading.zone,
            hours=hours.get(n, options.hours),
            weekdays=days.get(n, options.days),
            optional=n in optional,
            email=emails.get(n),
            busy=reading.busy,
        )
        if attendee.zone is None and (attendee.hours or attendee.weekdays):
            raise file_error(
                path,
                "names no IANA time zone, which hours and days need; "
                f"give --zone ZONE, or --person-zone {name}=ZONE",
            )
        attendees.append(attendee)
    return attendees
