"""The blocking and the asynchronous client, which have the same methods."""
