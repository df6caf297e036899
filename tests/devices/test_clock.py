"""Dating sweeps, through the real outbox, on a machine whose clock is ours to set."""

import json
from contextlib import closing, contextmanager

import pytest

from settlewatch.config.load import load_site
from settlewatch.devices import clock
from settlewatch.domain.errors import InputError
from settlewatch.domain.health import Health
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS, now_ms
from settlewatch.i18n.english import in_english
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.service.gateway import Recorder
from tests.support.rs485 import site_text

NOON_MS = 1_798_891_200_000  # 2027-01-02 12:00 UTC


class Board:
    def __init__(self, folder, monkeypatch):
        (folder / "site.toml").write_text(site_text("/dev/absent", [1, 2]))
        self.site = load_site(folder)
        self.true_ms, self.error_ms, self.synced, self.online = NOON_MS, 0, False, True
        self.boots, self.booted_ms, self.battery = 0, NOON_MS - MINUTE_MS, False
        monkeypatch.setattr(clock, "boot_id", lambda: f"boot-{self.boots}")
        monkeypatch.setattr(clock, "has_battery_clock", lambda: self.battery)

    def read_clocks(self, online):
        ticks_ms = self.true_ms - self.booted_ms
        return clock.ClockReading(self.true_ms + self.error_ms, ticks_ms, self.synced, online)

    def reboot(self, after_ms, error_ms):
        self.true_ms += after_ms
        self.boots, self.booted_ms = self.boots + 1, self.true_ms - MINUTE_MS
        self.error_ms, self.synced = error_ms, False

    @contextmanager
    def gateway(self):
        self.health = Health("test")
        with closing(Outbox(self.site, self.health)) as self.outbox:
            self.recorder = Recorder(self.site, self.outbox, self.health, self.read_clocks)
            self.recorder.online = lambda: self.online
            yield

    def read(self, then_ms=0):
        """A sweep whose value is its true time, in minutes after noon."""
        points = {"P1": {"level_mm": (self.true_ms - NOON_MS) / MINUTE_MS}}
        self.recorder.take("house", self.true_ms - self.booted_ms, points)
        self.recorder.commit()
        self.true_ms += then_ms
        self.recorder.commit()

    def sent(self):
        """(the time given, the true time, whether it is flagged), in minutes after noon."""
        return [
            ((s["time"] - NOON_MS) / MINUTE_MS, point["level_mm"], "clock" in point)
            for s in map(json.loads, self.outbox.take(1 << 20).values())
            for point in s["points"].values()
        ]

    def fault(self):
        return next(
            (in_english(f.text) for f in self.health.report().faults if f.cause == "clock"), None
        )


@pytest.fixture
def board(tmp_path, monkeypatch):
    return Board(tmp_path, monkeypatch)


def test_a_right_clock_that_no_time_server_vouches_for_is_believed_at_once(board):
    for count in (1, 2):
        with board.gateway():
            board.read()
            assert board.sent() == [(0, 0, False), (60, 60, False)][:count]
            assert board.fault() is None
        board.reboot(HOUR_MS, 0)


@pytest.mark.parametrize("error_ms", [-NOON_MS, -14 * DAY_MS, -7 * HOUR_MS])
@pytest.mark.parametrize("synced", [True, False])
def test_readings_of_a_board_that_booted_in_the_past_get_their_true_times(board, error_ms, synced):
    with board.gateway():
        board.read()
    board.reboot(6 * HOUR_MS, error_ms)
    with board.gateway():
        board.read(then_ms=MINUTE_MS)
        assert len(board.sent()) == 1
        assert "held" in board.fault()
    with board.gateway():  # a restart loses nothing
        board.read()
        board.error_ms, board.synced = 0, synced
        board.recorder.commit()
        assert board.sent() == [(0, 0, False), (360, 360, False), (361, 361, False)]
        assert board.fault() is None


@pytest.mark.parametrize("battery", [False, True])
def test_a_plausible_date_is_no_proof_on_a_board_that_depends_on_a_time_server(board, battery):
    board.synced, board.battery = True, battery
    with board.gateway():
        board.read()
    board.reboot(6 * HOUR_MS, 0 if battery else -6 * HOUR_MS + 5 * MINUTE_MS)
    board.online = False
    with board.gateway():
        board.read(then_ms=3 * HOUR_MS)
        assert len(board.sent()) == 1 + battery
        board.online = True
        board.read(then_ms=MINUTE_MS // 2)
        board.error_ms, board.synced = 0, True
        board.recorder.commit()
        assert board.sent() == [(0, 0, False), (360, 360, False), (540, 540, False)]


def test_a_clock_that_is_never_set_holds_nothing_for_ever_and_flags_what_it_dates(board):
    with board.gateway():
        board.read()
    board.reboot(HOUR_MS, -NOON_MS)
    with board.gateway():
        board.read(then_ms=3 * MINUTE_MS)
        board.read()
        _, (first, _, flagged), (second, _, flagged_too) = board.sent()
        assert 0 < first < 1 and second - first == pytest.approx(3)
        assert flagged and flagged_too and "unverified" in board.fault()


def test_a_clock_set_back_overwrites_nothing(board):
    board.synced = True
    with board.gateway():
        for _ in range(3):
            for _ in range(20):
                board.read(then_ms=30 * MINUTE_MS)
            board.error_ms -= 10 * HOUR_MS
        board.recorder.commit()
        times = [time for time, _, _ in board.sent()]
        assert len(set(times)) == 60
        assert "stepped by -600 minutes" in board.fault()


def test_a_step_back_that_is_undone_misdates_nothing(board):
    with board.gateway():
        board.read(then_ms=MINUTE_MS)
        board.error_ms = -HOUR_MS
        board.read(then_ms=MINUTE_MS)
        board.error_ms = 0
        board.read()
        assert board.sent() == [(0, 0, False), (1, 1, False), (2, 2, False)]


def test_a_small_correction_is_no_fault(board):
    with board.gateway():
        board.read(then_ms=MINUTE_MS)
        board.error_ms = 15_000
        board.read()
        assert board.sent() == [(0, 0, False), (1.25, 1, False)]
        assert board.fault() is None
        assert board.health.report().figures["clock_steps"] == 1


def test_one_reading_dated_in_the_future_does_not_discredit_the_clock_for_ever(board):
    board.error_ms = 900 * DAY_MS
    with board.gateway():
        board.read()
    board.reboot(HOUR_MS, 0)
    with board.gateway():
        board.read(then_ms=DAY_MS + HOUR_MS)
        board.recorder.commit()
    with board.gateway():
        board.read()
        assert board.sent()[-1] == (pytest.approx(1560, abs=0.01), 1560, False)
        assert board.fault() is None


def test_sweeps_held_when_the_power_failed_again_are_sent_flagged(board):
    with board.gateway():
        board.read()
    board.reboot(HOUR_MS, -NOON_MS)
    with board.gateway():
        board.read()
    board.reboot(HOUR_MS, 0)
    with board.gateway():
        board.read()
        assert [sent[1:] for sent in board.sent()] == [(0, False), (60, True), (120, False)]


def test_a_newer_clock_file_is_refused(board):
    board.site.data_dir.mkdir(exist_ok=True)
    (board.site.data_dir / "clock.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer"), board.gateway():
        pass


def test_the_real_clocks_can_be_read():
    before_ms, clocks = now_ms(), clock.read_clocks(online=True)
    assert before_ms <= clocks.wall_ms <= now_ms()
    assert clocks.ticks_ms <= clock.ticks_ms()
