"""The pydantic models. Files and `--json` hold their JSON, and they validate every request."""
