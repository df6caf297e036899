"""Change a sensor's address."""

from collections.abc import Sequence

from settlewatch.config.profile import Profile, Write
from settlewatch.devices.modbus.frames import Request
from settlewatch.devices.modbus.master import CORRUPT, TIMEOUT, UNANSWERED, Master
from settlewatch.devices.modbus.plan import blocks_of, cover
from settlewatch.domain.errors import InputError, SettlewatchError

_EXTRA_WAIT_S = 0.5
_GAP_S = 0.1  # sensors pause while they store a setting


def address_writes(
    profile: Profile | None, register: int | None
) -> tuple[Sequence[Write], Request]:
    """Return the writes that change the address, and a read that shows where the sensor is."""
    if register is not None:
        return (Write(register=register, value="address"),), Request(0, 3, register, 1)
    if profile and profile.set_address:
        return profile.set_address, Request(0, *cover(blocks_of(profile, profile.channels)[0]))
    raise InputError(
        "It is not known how this sensor's address is set. Give --register, from its manual, "
        "or a --profile that has set_address."
    )


def check_change(master: Master, old: int, new: int, known: Request) -> None:
    """Read only. `known` is a read that a sensor of this kind answers."""
    outcomes = [_read_at(master, old, known) for _ in range(3)]
    if CORRUPT in outcomes:
        raise SettlewatchError(
            f"Replies from address {old} are garbled, as when two sensors share it. "
            "Connect only the sensor that is to change, and try again."
        )
    if set(outcomes) == {TIMEOUT}:
        raise SettlewatchError(
            f"Nothing answers at address {old}. `settlewatch scan` finds the address and baud rate."
        )
    if any(_read_at(master, new, known) != TIMEOUT for _ in range(2)):
        raise SettlewatchError(f"A sensor already answers at address {new}. Choose a free address.")


def change_address(
    master: Master, old: int, new: int, writes: Sequence[Write], known: Request
) -> bool:
    """Whether the sensor answers at `new` afterwards; some must first be switched off and on."""
    at = old
    for write in writes:
        moves = write.value == "address"
        value = new if write.value == "address" else write.value
        master.forget_outstanding()
        request = Request(at, write.function, write.register, value)
        outcome = master.ask(request, gap_s=_GAP_S, extra_wait_s=_EXTRA_WAIT_S)
        # A sensor that moves at once may confirm from its new address, or not at all.
        if moves and any(_read_at(master, new, known) not in UNANSWERED for _ in range(2)):
            at = new
        elif isinstance(outcome, str):
            raise SettlewatchError(
                f"Writing register 0x{write.register:04X} at address {at} failed ({outcome}), so "
                "the new address may not be saved. Check the sensor's manual, switch the sensor "
                "off and on, and find it with `settlewatch scan`."
            )
    return _read_at(master, new, known) not in UNANSWERED


def _read_at(master: Master, address: int, known: Request) -> bytes | str:
    master.forget_outstanding()
    return master.ask(known._replace(address=address), gap_s=_GAP_S, extra_wait_s=_EXTRA_WAIT_S)
