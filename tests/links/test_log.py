import numpy as np
import pytest

from airglance import open_link
from airglance.core.errors import AirglanceError

CLEAN = "time_s,kbit_per_s,loss\n0,8,0\n10,0,0\n20,0.8,0.5\n"


def link(tmp_path, text, **settings):
    (tmp_path / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return open_link("log", file=tmp_path / "log.csv", **settings)


def test_packets_wait_out_a_gap_and_the_log_repeats(tmp_path):
    log = link(tmp_path, CLEAN)
    times = [log.airtime_s(1000, at_s) for at_s in (0, 9, 9.5, 15, 25, 30)]
    assert times == pytest.approx([1, 1, 15.5, 15, 5.5, 1])
    assert log.airtime_s(23_000) == pytest.approx(61)
    assert log.messages_a_day(10) == 86_400 / 30 * 1000


def test_a_connection_meets_the_loss_of_its_moment(tmp_path):
    connection = link(tmp_path, CLEAN).connect(np.random.default_rng(0))
    arrived = [connection.send(bytes(4)).reception.complete for _ in range(2200)]
    assert connection.cost.busy_s == pytest.approx(30)
    assert all(arrived[:1999])
    assert np.mean(arrived[2002:]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Drive test\n\nTime (s);Throughput (kbps);Loss (%)\n0;8;0\n10;0;0\n;;\n20;0,8;50\n",
        "loss\tnote\tMbit/s\ttime_ms\n50%\tx\t0.0008\t20000\n0\t\t0.008\t0\n0\t\t0\t10000",
        'time_s,bps,loss\n0,"8,000.0",0\n10,0,0\n20,800,0.5\n',
        'time, bps, path_loss_db, loss\n"2026-05-01T00:00:50Z", 8000, 90, 0\n'
        "2026-05-01 00:01:00,0,99,0\n2026-05-01T02:01:10+02:00,800,95,.5\n",
    ],
)
def test_a_log_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    log = link(tmp_path, text)
    assert (log.airtime_s(1000, 9.5), log.loss_at(25)) == pytest.approx((15.5, 0.5))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header row"),
        ("time_s,throughput\n0,5\n", "kbit_per_s"),
        ("time_s,MBps\n0,5\n", "bits or bytes"),
        ("time_s,bps,packets_lost\n0,5,1\n", "packets_lost"),
        ("time_s,bps\n0,0\n", "no row with a throughput above 0"),
        ("time_s,bps\n0,5\n0,6\n", "two different rows"),
        ("time_s,bps\n0,5\n1,\n", "line 3: the throughput '' is not"),
        ("time_s,bps\n0,-5\n", "cannot be -5"),
        ("time_s,bps\n0,5,5\n", "more cells"),
        ('time_s,bps\n0,"1,200"\n', "decimals or thousands"),
        ("time_s,bps,loss\n0,5,20\n", "loss_percent"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_log_that_is_wrong_or_ambiguous_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(AirglanceError, match=cause):
        link(tmp_path, text)
