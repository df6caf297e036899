"""Whether a bus can be reached, without sending anything on it."""

from settlewatch.config.bus import Bus
from settlewatch.devices.modbus.connect import Listeners, link_for
from settlewatch.devices.modbus.links import InUse, LinkError


def check_bus(bus: Bus) -> str | None:
    """None if the port opens, or is held as a running service holds it; else cause and remedy."""
    listeners: Listeners = {}
    link = link_for(bus, listeners)
    try:
        for listener in listeners.values():
            listener.bind().close()
        if not listeners:
            link.open()
            link.close()
    except InUse:
        return None
    except LinkError as error:
        return str(error)
    return None
