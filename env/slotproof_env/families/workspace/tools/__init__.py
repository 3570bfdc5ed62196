"""Lists the tools, with the aliases that OpenEnv's calendar environment uses for them."""

from slotproof_env.families.workspace.tools import (
    account,
    acl,
    calendar_list,
    calendars,
    colleagues,
    directory,
    event_reads,
    event_writes,
    freebusy,
    user,
    watches,
)

_MODULES = (
    *(directory, calendar_list, calendars, event_reads, event_writes, freebusy, acl),
    *(account, watches, colleagues, user),
)
TOOLS = {tool.name: tool for module in _MODULES for tool in module.TOOLS}

_ALIASES = {
    "create_calendar": "calendars_insert",
    "get_calendar": "calendars_get",
    "patch_calendar": "calendars_patch",
    "update_calendar": "calendars_update",
    "delete_calendar": "calendars_delete",
    "clear_calendar": "calendars_clear",
    "get_calendar_list": "calendars_list",
    "get_calendar_from_list": "calendar_list_get",
    "add_calendar_to_list": "calendar_list_insert",
    "update_calendar_in_list": "calendar_list_patch",
    "replace_calendar_in_list": "calendar_list_update",
    "remove_calendar_from_list": "calendar_list_delete",
    "watch_calendar_list": "calendar_list_watch",
    "list_events": "events_list",
    "create_event": "events_insert",
    "get_event": "events_get",
    "patch_event": "events_patch",
    "update_event": "events_update",
    "delete_event": "events_delete",
    "move_event": "events_move",
    "quick_add_event": "events_quick_add",
    "import_event": "events_import",
    "get_event_instances": "events_instances",
    "watch_events": "events_watch",
    "get_colors": "colors_get",
    "get_user_by_email": "directory_get",
    "get_settings": "settings_get",
    "list_settings": "settings_list",
    "watch_settings": "settings_watch",
    "get_acl_rule": "acl_get",
    "list_acl_rules": "acl_list",
    "insert_acl_rule": "acl_insert",
    "update_acl_rule": "acl_update",
    "patch_acl_rule": "acl_patch",
    "delete_acl_rule": "acl_delete",
    "watch_acl": "acl_watch",
    "query_freebusy": "freebusy_query",
}
ALIASES = {alias: TOOLS[name] for alias, name in _ALIASES.items()}
