"""Makes each call on standard input with Google's Python client, and prints what came back."""

import json
import sys
from urllib.parse import urlsplit

BASE, TOKEN = sys.argv[1:]
_OURS = urlsplit(BASE).hostname, urlsplit(BASE).port


def _refuse_other_hosts(event, details):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        target = details[1] if event in ("socket.connect", "socket.sendto") else details
        if tuple(target[:2]) != _OURS:
            raise RuntimeError(f"refused a connection to anything but {BASE}")


def _outcome(resource, error):
    if error is None:
        return {"status": 200, "data": resource or {}}
    challenge = error.resp.get("www-authenticate")
    return {"status": error.status_code, "data": json.loads(error.content), "challenge": challenge}


def main():
    from googleapiclient.errors import HttpError

    # The docs' own example makes the client.
    made = {"BASE": BASE, "TOKEN": TOKEN}
    exec(json.loads(input()), made)

    def prepared(call):
        resource = getattr(made["calendar"], call["resource"])()
        body = {} if call["body"] is None else {"body": call["body"]}
        request = getattr(resource, call["verb"])(**call["parameters"], **body)
        request.headers.update(call["headers"])
        return request

    def answer(asked):
        if isinstance(asked, dict):
            try:
                return _outcome(prepared(asked).execute(), None)
            except HttpError as error:
                return _outcome(None, error)
        outcomes = []
        batch = made["new_batch"]()
        for call in asked:
            batch.add(prepared(call), lambda _, *result: outcomes.append(_outcome(*result)))
        batch.execute()
        return outcomes

    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), flush=True)


sys.addaudithook(_refuse_other_hosts)
main()
