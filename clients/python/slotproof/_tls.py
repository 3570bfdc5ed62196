"""Certificates, for clients and for servers."""

import os
from pathlib import Path

import grpc

TLS_PREFIX = "tls://"
CA_VARIABLE = "SLOTPROOF_TLS_CA"


def channel_credentials(address: str) -> grpc.ChannelCredentials | None:
    if not address.startswith(TLS_PREFIX):
        return None
    path = os.environ.get(CA_VARIABLE)
    return grpc.ssl_channel_credentials(Path(path).read_bytes() if path else None)
