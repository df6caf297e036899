"""Check the broker from end to end: sign in, send an empty message, and await its receipt."""

import secrets
import threading
import time
from collections.abc import Iterator

from settlewatch.admin.doctor.findings import Finding
from settlewatch.config.site import Site
from settlewatch.i18n.english import in_english
from settlewatch.ingest.mqtt.link import Link
from settlewatch.ingest.mqtt.packets import Acknowledge, Message
from settlewatch.ingest.wire import encode_message, topic


def check_broker(site: Site, wait_s: float) -> Iterator[Finding]:
    if not site.mqtt:
        yield Finding("broker", "ok", "None is used.")
        return
    sender, id, answered = site.mqtt.sender_id, f"doctor-{secrets.token_hex(8)}", threading.Event()

    def receive(messages: list[Message], acknowledge: Acknowledge) -> None:
        if any(id.encode() in payload for _, payload in messages):
            answered.set()

    with Link(site.mqtt, "doctor", {topic(site.id, "receipts", sender): 0}, receive) as link:
        give_up_s = time.monotonic() + wait_s
        while not link.up.wait(0.02):
            if link.refused or time.monotonic() > give_up_s:
                yield Finding("broker", "failed", in_english(link.problem))
                return
        link.publish(topic(site.id, "sweeps", sender), encode_message([], id))
        give_up_s = time.monotonic() + wait_s
        while not (answered.wait(0.02) or link.denied_s or time.monotonic() > give_up_s):
            pass
    address = site.mqtt.address
    if answered.is_set():
        yield Finding("broker", "ok", f"{address} takes messages, and an ingester answers them.")
    elif link.denied_s:
        remedy = "Give it the ACL from `settlewatch acl`, and check sender under [mqtt]."
        yield Finding("broker", "failed", f"{address} refuses the messages of {sender}. {remedy}")
    else:
        remedy = "Start the ingest role for this site id, and check its database."
        yield Finding("broker", "warning", f"{address} is up, but no ingester answers. {remedy}")
