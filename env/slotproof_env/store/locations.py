"""Choosing a store by its URL."""

from contextlib import AbstractAsyncContextManager

from slotproof._extras import require_extra
from slotproof._store_urls import is_postgres, sqlite_path
from slotproof_env.store.base import Store
from slotproof_env.store.sqlite import open_sqlite


def open_store(location: str) -> AbstractAsyncContextManager[Store]:
    """Entering it creates the store, or brings its schema up to date."""
    if not is_postgres(location):
        return open_sqlite(sqlite_path(location))
    require_extra("postgres")
    from slotproof_env.store.postgres import open_postgres

    return open_postgres(location)
