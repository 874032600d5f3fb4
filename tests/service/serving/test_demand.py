from types import SimpleNamespace

from priorly.service.serving import demand


def test_a_value_is_read_seldom_if_that_is_slow_and_yet_within_a_minute(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(demand, "time", SimpleNamespace(monotonic=lambda: clock.now))
    reads = []

    def read():
        reads.append(clock.now)
        clock.now += 2
        return reads[-1]

    kept = demand._TimedValue(read)
    while clock.now < 600:
        began = kept.get()
        assert clock.now - began < 60
        clock.now += 0.25
    assert len(reads) <= 21
