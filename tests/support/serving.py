"""Runs `slotproof serve` with any flags, and makes certificates for it."""

import json
import os
import ssl
import subprocess
from contextlib import ExitStack, contextmanager

import grpc
import httpx2
import psutil
import trustme

from slotproof.v1.episode_service_pb2_grpc import EpisodeServiceStub
from tests.support.commands import EXECUTABLE
from tests.support.servers import TOKEN, wait_until

FREE = "127.0.0.1:0"


class Serve:
    """It is ready once it has printed the address of `last`."""

    def __init__(
        self, folder, *arguments, last="env", variables=None, stderr=None, program=EXECUTABLE
    ):
        self.log_path = folder / "serve.log"
        with open(self.log_path, "ab") as log:
            self.process = subprocess.Popen(
                [program, "serve", *map(str, arguments)],
                cwd=folder,
                env=os.environ | {"SLOTPROOF_TOKEN": TOKEN} | (variables or {}),
                stdout=subprocess.PIPE,
                stderr=stderr or log,
                text=True,
            )
        self.addresses = {}
        with self.process.stdout as output:
            while last not in self.addresses:
                line = output.readline()
                assert line, self.log_path.read_text()
                self.addresses.update([line.split()])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(100)

    @property
    def connection(self):
        return {name: self.addresses.get(name) for name in ("oracle", "env")} | {"token": TOKEN}

    def children(self, name):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if f"slotproof_{name}" in child.cmdline()]

    @contextmanager
    def stub_of_each_replica(self):
        """The kernel picks a process for each connection, so connect until each has one."""
        replicas, stubs = self.children("env"), {}

        def peers():
            return {(each.pid, c.raddr) for each in replicas for c in each.net_connections("tcp")}

        def connect():
            before = peers()
            own_connection = [("grpc.use_local_subchannel_pool", 1)]
            channel = grpc.insecure_channel(self.addresses["env"], own_connection)
            grpc.channel_ready_future(stack.enter_context(channel)).result(60)
            ((pid, _),) = peers() - before
            stubs[pid] = EpisodeServiceStub(channel)
            return len(stubs) == len(replicas)

        with ExitStack() as stack:
            wait_until(connect, "every replica has a connection")
            yield list(stubs.values())

    def logs(self):
        return [json.loads(line) for line in self.log_path.read_text().splitlines()]


class Certificates:
    """An authority, and a certificate from it for the names."""

    def __init__(self, folder, *names, **how):
        authority = trustme.CA()
        issued = authority.issue_cert(*names, **how)
        self.ca, self.cert, self.key = (folder / f"{name}.pem" for name in ("ca", "cert", "key"))
        authority.cert_pem.write_to_path(self.ca)
        issued.cert_chain_pems[0].write_to_path(self.cert)
        issued.private_key_pem.write_to_path(self.key)
        self.flags = ("--tls-cert", self.cert, "--tls-key", self.key)

    def http_client(self):
        context = ssl.create_default_context(cafile=self.ca)
        return httpx2.Client(verify=context, trust_env=False, timeout=60)
