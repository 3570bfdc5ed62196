"""Does the work of `eval` and `grade`, for the commands and for the clients."""
