import json
from pathlib import Path

import pytest
from PIL import Image
from support import poster, retaken


def results(run, *arguments):
    status, out, err = run(*arguments, "--json")
    assert status == 0, err
    return [json.loads(line) for line in out]


def test_a_sweep_gives_a_line_for_each_snr_and_a_chart(run):
    spec = "nr:prb=52,mcs=21,channel=cdl-a,doppler_hz=300,rx=2,csi=perfect,harq=1"
    low, middle, high = results(
        run, "link", spec, "--snr-db", "3:27:12", "--slots", 200, "-o", "a.png"
    )
    assert [point["snr_db"] for point in (low, middle, high)] == [3, 15, 27]
    assert low["bler"] > 0.95 > 0.25 > middle["bler"] > 0.05 > high["bler"]
    assert middle["block_bits"] == 29_192 and middle["mbit_per_s"] > 0
    assert Image.open("a.png").width > 1000
    status, _, [error] = run("link", spec, "-o", "a.png")
    assert status and "exists" in error


def test_a_links_own_snr_is_used_unless_a_sweep_is_asked_for(run):
    def snrs(*arguments):
        return [point["snr_db"] for point in results(run, "link", *arguments, "--slots", 5)]

    assert snrs("awgn:code=normal,snr_db=3") == [3]
    assert snrs("awgn:code=normal,snr_db=3", "--snr-db", "-0.3:0:0.1,7") == [-0.3, -0.2, -0.1, 0, 7]
    assert snrs("fading:code=capacity", "-o", "a.svg") == list(range(0, 21, 2))


def test_several_links_are_measured_and_drawn_together(run):
    specs = "nr:prb=2,mcs=4,16,harq=1", "awgn:code=capacity"
    points = results(run, "link", *specs, "--snr-db", 5, "--slots", 25, "-o", "a.svg")
    assert [point["mcs"] for point in points] == [4, 16, None]
    assert points[0]["bler"] < points[1]["bler"]
    words = "nr:prb=2,mcs=4,harq=1", "nr:prb=2,mcs=16,harq=1", "(Mb/s)", "(bit/symbol)"
    assert all(word in Path("a.svg").read_text() for word in words)


def test_doppler_shifts_are_swept_or_come_from_a_speed(run):
    def states(spec, *more):
        points = results(run, "link", f"nr:prb=2,mcs=4,snr_db=3{spec}", "--slots", 1, *more)
        return [(point["doppler_hz"], point["snr_db"]) for point in points]

    # 83.3 m/s is 972 wavelengths of 8.57 cm each second.
    moving = ",speed_kmh=300,carrier_ghz=3.5"
    assert states(moving, "--snr-db", 1) == [(pytest.approx(972, abs=1), 1)]
    assert states(moving, "--doppler-hz", "5,50") == [(5, 3), (50, 3)]
    both = states("", "--doppler-hz", "5,50", "--snr-db", "0,1")
    assert both == [(5, 0), (5, 1), (50, 0), (50, 1)]


def test_sizes_that_carry_the_same_message_each_say_why(run):
    _, out, _ = run("link", "lorawan:region=us915,dr=0", "--bytes", "15,16")
    assert "--bytes counts frame headers" in out[1] and len(out) == 4
    for line, size in zip(out[2:], (15, 16), strict=True):
        assert f"--bytes {size}: 11 B (10 of message + 1 of headers, since a longer" in line


def test_a_packet_radio_is_priced_before_anything_is_sent(run):
    rows = results(run, "link", "iridium", "--bytes", 49, "--bytes", 50, "--bytes", 51)
    assert [(row["bytes"], row["credits"]) for row in rows] == [(49, 1), (50, 1), (51, 2)]
    [row] = results(run, "link", "lorawan:dr=0", "--bytes", 51)
    assert (row["airtime_s"], row["messages_a_day"]) == (pytest.approx(2.793472), 309)
    assert results(run, "link", "sigfox")[0]["messages_a_day"] == 140


@pytest.mark.parametrize(
    ("options", "sent", "packets"),
    [
        (["lorawan:region=us915"], 10, 1),
        (["iridium"], 49, 1),
        (["lorawan", "--bytes", 240], 219, 5),
        (["nr:prb=1,mcs=9", "--bytes", 46], 46, 2),
        (["awgn:code=capacity,snr_db=20", "--bytes", 50], 50, 1),
    ],
)
def test_a_search_crosses_any_link_and_says_what_it_cost(run, path, options, sent, packets):
    retaken(poster(3)).save("q.jpg")
    [linked] = results(run, "search", path, "q.jpg", "--link", *options)
    [direct] = results(run, "search", path, "q.jpg", "--bytes", sent)
    assert (linked["arrived_bytes"], linked["cost"]["packets"]) == (sent, packets)
    assert direct.items() < linked.items()


def test_what_arrived_of_a_message_is_searched_and_nothing_is_no_match(run, path):
    retaken(poster(3)).save("q.jpg")
    asked = ("search", path, *["q.jpg"] * 8, "--bytes", 400, "--link")
    partial = [
        a for a in results(run, *asked, "lorawan:loss=0.2") if a["arrived_bytes"] < a["bytes"]
    ]
    assert len(partial) > 3
    assert all(answer["matches"][0]["label"] == "p3" for answer in partial)
    for link in ("lorawan:loss=1", "nr:snr_db=-30"):
        assert {(a["arrived_bytes"], a["label"]) for a in results(run, *asked, link)} == {(0, None)}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["wifi"], "unknown link"),
        (["log"], "'file' is needed"),
        (["log:file=absent.csv"], "no log at absent.csv"),
        (["sigfox", "--snr-db", "3"], "no SNR"),
        (["sigfox", "--bytes", "1"], "all frame header"),
        (["nr", "--snr-db", "9:0:1"], "0:20:2"),
        (["nr", "--snr-db", "0:9:0"], "0:20:2"),
        (["nr", "--snr-db", "nan"], "0:20:2"),
        (["nr", "--snr-db", "0:9:0.0001"], "over 1000 values"),
        (["nr", "--snr-db", "500"], "snr_db=120"),
        (["nr:speed_kmh=60"], "speed_kmh=60,carrier_ghz=3.5"),
        (["nr:speed_kmh=60,carrier_ghz=3500"], "carrier_ghz=100"),
        (["nr:speed_kmh=60,carrier_ghz=2,doppler_hz=5"], "not both"),
        (["awgn", "--doppler-hz", "5"], "no doppler_hz"),
        (["nr", "sigfox"], "by itself"),
        (["nr:4,9"], "no value"),
        (["nr", "-o", "chart.txt"], ".png"),
    ],
)
def test_bad_input_gives_one_line_with_the_cause(run, arguments, cause):
    status, out, [error] = run("link", *arguments)
    assert status and not out and cause in error
