import random
import stat

import pytest

from hexpatrol.errors import UserError
from hexpatrol.nodes.flight.relay.keys import read_key
from hexpatrol.nodes.flight.relay.seals import MAX_PEERS, Seals

KEY = bytes(range(32))


class Network:
    """Computers whose clocks began at different times."""

    def __init__(self):
        self.now_s, self._draw = 0.0, random.Random(0)

    def join(self, key=KEY, flight="/flight"):
        began_s = self._draw.uniform(1, 1e6)
        return Seals(key, flight, lambda: round((began_s + self.now_s) * 1e9))

    def greet(self, *computers, delay_s=0.01):
        """Returns the hellos, as an eavesdropper would have them."""
        hellos = []
        for sender in computers * 2:
            hellos.append(sender.hello())
            self.now_s += delay_s
            for computer in computers:
                computer.open(hellos[-1])
        return hellos


def test_a_frame_counts_once_and_only_as_it_was_sealed():
    network = Network()
    ground, drone = network.join(), network.join()
    network.greet(ground, drone)
    frame = ground.seal("order", b"hold")
    for place in range(len(frame)):
        assert drone.open(frame[:place] + bytes([frame[place] ^ 1]) + frame[place + 1 :]) is None
        assert drone.open(frame[:place]) is None
    assert ground.open(frame) is None
    assert drone.open(frame)[:2] == ("order", b"hold")
    assert drone.open(frame) is None


@pytest.mark.parametrize("other", [{"key": bytes(32)}, {"flight": "/other"}])
def test_another_key_or_flight_is_never_heard(other):
    network = Network()
    stranger, drone = network.join(**other), network.join()
    network.greet(stranger, drone)
    assert drone.open(stranger.seal("order", b"kill")) is None
    assert (drone.notes, drone.forgeries) == ([], 3)


@pytest.mark.parametrize("seed", range(10))
def test_a_frame_is_never_older_than_it_seems(seed):
    network, draw = Network(), random.Random(seed)
    ground, drone = network.join(), network.join()
    network.greet(ground, drone)
    for _ in range(50):
        network.greet(ground, drone, delay_s=draw.choice([0.01, 0.3, 4]))
        frame, held_s = ground.seal("order", b""), draw.expovariate(1)
        network.now_s += held_s
        assert held_s - 1e-6 <= drone.open(frame).age_s < held_s + 1


@pytest.mark.parametrize("lapse", ["restart", "long silence"])
def test_a_recording_is_of_no_use_later(lapse):
    network = Network()
    ground, drone = network.join(), network.join()
    recorded = [*network.greet(ground, drone), ground.seal("order", b"kill")]
    if lapse == "restart":
        drone = network.join()
    else:
        network.now_s += 500
        drone.hello()
    assert not any(map(drone.open, recorded))
    network.greet(ground, drone)
    assert not any(map(drone.open, recorded))
    assert drone.open(ground.seal("order", b"hold")).age_s < 0.1


def test_replayed_hellos_do_not_push_out_a_team_mate():
    network = Network()
    ground, drone = network.join(), network.join()
    network.greet(ground, drone)
    for _ in range(2 * MAX_PEERS):
        drone.open(network.join().hello())
    assert drone.open(ground.seal("order", b"hold"))
    assert len(drone.hello()) < 100 * MAX_PEERS


def test_keys_are_secret_and_never_replaced(hexpatrol, tmp_path):
    first, second = tmp_path / "a.keys", tmp_path / "b.keys"
    assert [hexpatrol("fleet", "keys", path).status for path in (first, second, first)] == [0, 0, 2]
    assert stat.S_IMODE(first.stat().st_mode) == 0o600
    key = read_key(first)
    assert len(key) == 32 and key != read_key(second)
    second.write_bytes(first.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_key(second) == key
    for text, cause in [("version: 2", "newer"), ("a: b", "no fleet's keys")]:
        second.write_text(text)
        with pytest.raises(UserError, match=cause):
            read_key(second)
    second.write_text(first.read_text().replace(key.hex(), key.hex()[1:]))
    with pytest.raises(UserError, match="64 hexadecimal") as refusal:
        read_key(second)
    assert key.hex()[1:20] not in str(refusal.value)
