"""The link that a bus's `port` asks for."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from settlewatch.config.bus import Bus
from settlewatch.devices.modbus.dialin import DialInLink, Listener
from settlewatch.devices.modbus.links import Link, LinkError, SerialLink, TcpLink
from settlewatch.devices.modbus.master import Master
from settlewatch.domain.errors import SettlewatchError

type Listeners = dict[tuple[str, int], Listener]


def link_for(bus: Bus, listeners: Listeners) -> Link:
    """Modems on one port share a listener, which is added to `listeners` for the caller to run."""
    endpoint = bus.endpoint
    if endpoint is None:
        return SerialLink(bus)
    if not endpoint.listens:
        return TcpLink(endpoint)
    address = endpoint.host, endpoint.port
    return DialInLink(listeners.setdefault(address, Listener(*address)), bus.registration_bytes)


@contextmanager
def connected(bus: Bus) -> Iterator[Master]:
    """An open bus for a command. A modem is given time to dial in."""
    listeners: Listeners = {}
    master, stop = Master(bus, link_for(bus, listeners)), threading.Event()
    threads = [threading.Thread(target=each.run, args=(stop,)) for each in listeners.values()]
    for thread in threads:
        thread.start()
    try:
        give_up_s = time.monotonic() + master.link.grace_s
        while not master.is_open:
            try:
                master.open()
            except LinkError:
                if all(each.problem for each in listeners.values()) or time.monotonic() > give_up_s:
                    raise
                time.sleep(0.1)
        yield master
    except LinkError as error:
        raise SettlewatchError(str(error)) from None
    finally:
        master.close()
        stop.set()
        for thread in threads:
            thread.join()
