"""Defines the tools that read and change a calendar's access rules."""

from operator import itemgetter
from typing import Annotated, Literal

from pydantic import ValidationError

from slotproof._families.workspace.changes import Grant
from slotproof._families.workspace.world import MAX_RULES, AclRule, Calendar, Role, nearest_id
from slotproof._models.base import Flag, Label
from slotproof_common.workspace.access import at_least
from slotproof_env.core.tools import Reply
from slotproof_env.families.workspace import auth, errors
from slotproof_env.families.workspace.api_call import Access, ApiCall, etag
from slotproof_env.families.workspace.arguments import (
    ENVELOPE,
    Added,
    Arguments,
    CalendarName,
    Name,
    OnCalendar,
    Synced,
    unlisted,
)
from slotproof_env.families.workspace.events.edits import require_address
from slotproof_env.families.workspace.middleware import api_tool
from slotproof_env.families.workspace.tools.paging import page
from slotproof_env.families.workspace.tools.syncing import at_last_sync, changed, synced

_ID = itemgetter("id")
_VALUE_FORMAT = 'an address such as "ana@example.com", or for a domain its name, "example.com"'


class _Grantee(Arguments):
    type: Literal["user", "group", "domain", "default"]
    value: Label | None = None


class _List(Synced, OnCalendar):
    show_deleted: Added[Flag] = None


class _OnRule(OnCalendar):
    rule_id: CalendarName


class _Writing(OnCalendar):
    read_only = ENVELOPE | {"id"}

    etag: Annotated[Name | None, unlisted()] = None
    # No goal depends on whether a grantee is told.
    send_notifications: Annotated[Flag | None, unlisted()] = None


class _Insert(_Writing):
    scope: _Grantee
    role: Role


class _Delete(_Writing, _OnRule):
    pass


class _Patch(_Delete):
    scope: Annotated[_Grantee | None, unlisted()] = None
    role: Role | None = None


class _Update(_Patch):
    scope: _Grantee


def _list(call: ApiCall, arguments: _List) -> Reply:
    access = call.open(arguments.calendar_id, "writer")
    rules, resource = list(map(_view, access.calendar.acl)), f"{access.id} acl"
    if earlier := at_last_sync(call, arguments, resource):
        rules = changed(_rules_in(earlier.workspace.calendar(access.id)), rules, _removed)
    elif arguments.show_deleted:
        call.workspace.meter(len(call.workspace.log))
        grants = (change.grant for change in call.workspace.log if change.grant)
        scopes = {grant.rule.scope for grant in grants if grant.calendar_id == access.id}
        rules += (_removed({"id": id_}) for id_ in scopes - {each["id"] for each in rules})
    shown = page(call, sorted(rules, key=_ID), _ID, dict, arguments)
    return {"kind": "calendar#acl", **synced(call, arguments, resource, shown)}


def _rules_in(calendar: Calendar | None) -> list[Reply]:
    return list(map(_view, calendar.acl if calendar else ()))


def _removed(rule: Reply) -> Reply:
    return _view(AclRule(scope=rule["id"], role="none"))


def _get(call: ApiCall, arguments: _OnRule) -> Reply:
    return _view(_find(call.open(arguments.calendar_id, "writer"), arguments.rule_id))


def _insert(call: ApiCall, arguments: _Insert) -> Reply:
    access = call.open(arguments.calendar_id, "owner")
    scope = _scope_of(arguments.scope)
    kind, _, value = scope.partition(":")
    if kind == "user" and value in call.base.teams:
        raise errors.invalid("scope.value", "is a team's address", 'Use the type "group".')
    if kind == "user":
        require_address(call, value, "scope.value")
    if kind == "group" and value not in call.base.teams:
        advice = 'Find the team with directory_search. For one person, use the type "user".'
        raise errors.not_found("scope.value", value, "team with the address", advice)
    return _save(call, access, AclRule(scope=scope, role=arguments.role))


def _patch(call: ApiCall, arguments: _Patch) -> Reply:
    access, rule = _writable(call, arguments)
    if arguments.scope and _scope_of(arguments.scope) != rule.scope:
        advice = "To share with someone else, use acl_insert."
        raise errors.invalid("scope", "differs from the rule's, which cannot change", advice)
    return _save(call, access, AclRule(scope=rule.scope, role=arguments.role or rule.role))


def _delete(call: ApiCall, arguments: _Delete) -> Reply:
    access, rule = _writable(call, arguments)
    _save(call, access, AclRule(scope=rule.scope, role="none"))
    return {}


def _writable(call: ApiCall, arguments: _Delete) -> tuple[Access, AclRule]:
    access = call.open(arguments.calendar_id, "owner")
    rule = _find(access, arguments.rule_id)
    errors.require_etag(arguments.etag, _view(rule)["etag"], "acl_get")
    return access, rule


def _save(call: ApiCall, access: Access, rule: AclRule) -> Reply:
    roles = {each.scope: each.role for each in access.calendar.acl}
    if roles.get(rule.scope, "none") == rule.role:
        return _view(rule)
    if rule.scope in (f"user:{call.user}", f"user:{access.calendar.owner}"):
        message = "Neither the user's own role nor that of the calendar's owner can be changed."
        raise errors.forbidden("cannotChangeOwnAcl", message, ["Leave that rule as it is."])
    if rule.scope == "default" and at_least(rule.role, "writerWithoutPrivateAccess"):
        advice = 'Give "reader" or "freeBusyReader", or share with a user or a group.'
        raise errors.invalid("role", "is more than the public can have", advice)
    if rule.scope not in roles and len(roles) >= MAX_RULES:
        raise errors.over_limit(f"A calendar has at most {MAX_RULES} rules.", "Share with a team.")
    grant = Grant(calendar_id=access.id, rule=rule)
    call.write([call.change(grant=grant, reached=(rule.scope.rpartition(":")[2],))])
    return _view(rule)


def _find(access: Access, rule_id: str) -> AclRule:
    rules = {rule.scope: rule for rule in access.calendar.acl}
    if rule_id in rules:
        return rules[rule_id]
    advice = 'Take an id, such as "user:ana@example.com", from acl_list.'
    guess = nearest_id(rule_id, rules)
    raise errors.not_found("ruleId", rule_id, "rule with the id", advice, did_you_mean=guess)


def _scope_of(grantee: _Grantee) -> str:
    value = (grantee.value or "").strip()
    if grantee.type == "default":
        if value:
            advice = 'Leave it out to share with everyone, or use the type "user".'
            raise errors.invalid("scope.value", 'cannot stand with the type "default"', advice)
        return "default"
    try:
        return AclRule(scope=f"{grantee.type}:{value}", role="none").scope
    except ValidationError:
        problem = f"does not name a {grantee.type}"
        raise errors.malformed("scope.value", value, problem, _VALUE_FORMAT) from None


def _view(rule: AclRule) -> Reply:
    kind, _, value = rule.scope.partition(":")
    return {
        "kind": "calendar#aclRule",
        "etag": etag(rule.scope, rule.role),
        "id": rule.scope,
        "scope": {"type": kind, "value": value} if value else {"type": kind},
        "role": rule.role,
    }


TOOLS = (
    api_tool(
        "acl_list",
        "List with whom a calendar is shared. Needs the role writer.",
        auth.LIST_ACL,
        _List,
        _list,
    ),
    api_tool("acl_get", "Get one sharing rule.", auth.GET_ACL, _OnRule, _get),
    api_tool(
        "acl_insert",
        "Share a calendar with a user, a group, a domain or (default) the public. Needs the role "
        "owner. freeBusyReader sees only times; reader also details, but not of private events; "
        "writerWithoutPrivateAccess also edits; writer also sees private events and the rules; "
        "owner also shares.",
        auth.WRITE_ACL,
        _Insert,
        _insert,
    ),
    api_tool("acl_patch", "Change a rule's role.", auth.WRITE_ACL, _Patch, _patch),
    api_tool("acl_update", "Replace a rule, keeping its scope.", auth.WRITE_ACL, _Update, _patch),
    api_tool(
        "acl_delete",
        "Remove a rule. Others, such as a group's, may still give access.",
        auth.WRITE_ACL,
        _Delete,
        _delete,
    ),
)
