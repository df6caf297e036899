"""The reply parser and the outstanding requests, fuzzed."""

import heapq
import struct

from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.devices.modbus.frames import Parser, Request, crc16
from settlewatch.devices.modbus.outstanding import OutstandingRequests
from tests.support.rs485 import with_crc

requests = st.builds(
    Request, st.integers(1, 247), st.sampled_from([3, 4]), st.integers(0, 0xFFFF), st.integers(1, 8)
)
cuts = st.lists(st.integers(1, 9), max_size=30)


def test_the_crc_has_the_catalogued_check_value():
    assert crc16(b"123456789") == 0x4B37


def frame_of(request):
    return with_crc(struct.pack(">BBHH", *request))


def parse(request, stream, sizes=(), *, tcp=False):
    parser, replies = Parser(tcp=tcp), []
    parser.begin(request, frame_of(request), echo=not tcp)
    for size in [*sizes, len(stream)]:
        replies += parser.feed(stream[:size])
        stream = stream[size:]
    return replies


def reply_to(request, data):
    return bytes([request.address, request.function, len(data)]) + data


@settings(max_examples=300)
@given(requests, st.data(), st.booleans(), st.binary(max_size=12), st.binary(max_size=12), cuts)
def test_a_reply_is_found_among_echo_and_noise_in_any_pieces(
    request, data, echo, before, after, sizes
):
    payload = data.draw(st.binary(min_size=2 * request.amount, max_size=2 * request.amount))
    stream = frame_of(request) * echo + before + with_crc(reply_to(request, payload)) + after
    # Noise that looks like a header holds the parser up until more bytes show that it is none.
    replies = parse(request, stream + b"\xff" * 24, sizes)
    assert [reply.data for reply in replies] == [payload]


@settings(max_examples=300)
@given(requests, st.data(), cuts)
def test_a_damaged_or_cut_reply_gives_nothing(request, data, sizes):
    payload = data.draw(st.binary(min_size=2 * request.amount, max_size=2 * request.amount))
    frame = bytearray(with_crc(reply_to(request, payload)))
    place = data.draw(st.integers(0, len(frame) - 1))
    assert parse(request, bytes(frame[:place]), sizes) == []
    frame[place] ^= data.draw(st.integers(1, 255))
    assert parse(request, bytes(frame), sizes) == []


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([b"\1", b"\3", b"\2", b"\x83", b"\0", b"\1\3\2"]) | st.binary()), cuts
)
def test_whatever_is_found_in_rubbish_was_there_with_a_good_crc(pieces, sizes):
    stream = b"".join(pieces)
    whole = parse(Request(1, 3, 0, 1), stream)
    assert parse(Request(1, 3, 0, 1), stream, sizes) == whole
    for reply in whole:
        head = b"\1\x83" if reply.exception is not None else b"\1\3\2"
        assert with_crc(head + reply.data) in stream


@given(requests, st.integers(0, 0xFFFF), st.sampled_from([b"", b"PING", b"\xfe"]), cuts)
def test_tcp_replies_are_found_between_heartbeats(request, transaction, heartbeat, sizes):
    message = reply_to(request, bytes(range(2 * request.amount)))
    frame = struct.pack(">HHH", transaction, 0, len(message)) + message
    replies = parse(request, (heartbeat + frame) * 2, sizes, tcp=True)
    assert [(r.transaction, r.data) for r in replies] == [(transaction, message[3:])] * 2


def test_an_echo_and_a_stray_zero_are_not_a_reply_although_their_crc_holds():
    request = Request(1, 3, 0x0400, 2)
    lookalike = frame_of(request) + b"\0"
    assert with_crc(lookalike[:-2]) == lookalike
    replies = parse(request, lookalike + with_crc(reply_to(request, b"true")))
    assert [reply.data for reply in replies] == [b"true"]


def test_a_stray_zero_does_not_hide_an_exception():
    [reply] = parse(Request(1, 3, 0, 2), bytes.fromhex("00 01 83 02 C0 F1 00"))
    assert reply.exception == 2


fates = st.none() | st.just(0.01) | st.floats(0.01, 7.9)  # lost, prompt or late


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(1, 3), fates, st.booleans(), st.floats(0, 3)))
)
def test_no_order_of_late_and_lost_replies_gives_a_request_anothers_answer(steps):
    outstanding, now_s, sweep, coming = OutstandingRequests(8.0), 0.0, 0, []
    for register, amount, delay_s, new_sweep, pause_s in steps:
        now_s, sweep = now_s + pause_s, sweep + new_sweep
        while coming and coming[0][0] <= now_s:
            at_s, late, _ = heapq.heappop(coming)
            outstanding.answered(late.shape, at_s, awaited=False)
        request = Request(1, 3, register, amount)
        if not outstanding.is_unambiguous(request, sweep, now_s):
            continue
        outstanding.sent(request, sweep, now_s)
        if delay_s is not None:
            heapq.heappush(coming, (now_s + delay_s, request, sweep))
        now_s += 0.5
        while coming and coming[0][0] <= now_s:
            at_s, answered, its_sweep = heapq.heappop(coming)
            outstanding.answered(answered.shape, at_s, awaited=answered.shape == request.shape)
            if answered.shape == request.shape:
                assert (answered, its_sweep) == (request, sweep)
                now_s = at_s
                break


def test_time_alone_does_not_expire_a_request_but_a_later_answer_does():
    outstanding, plain, other = OutstandingRequests(8.0), Request(1, 3, 0, 4), Request(1, 3, 0, 2)
    outstanding.sent(plain, 1, 0.0)
    assert not outstanding.is_unambiguous(plain, 2, 60.0)
    outstanding.sent(other, 2, 60.0)
    outstanding.answered(other.shape, 60.1, awaited=True)
    assert outstanding.is_unambiguous(plain, 2, 60.1)


def test_one_late_reply_does_not_lengthen_the_time_out_but_two_do():
    outstanding, request, usual_s = OutstandingRequests(8.0), Request(1, 3, 0, 4), []
    for sweep, delay_s in enumerate([0.25, 0.25, 4.0, 4.0]):
        outstanding.sent(request, sweep, 10.0 * sweep)
        outstanding.answered(request.shape, 10.0 * sweep + delay_s, awaited=False)
        usual_s.append(outstanding.delay_s)
    assert usual_s == [0.25, 0.25, 0.25, 4.0]
