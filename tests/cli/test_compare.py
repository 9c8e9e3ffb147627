import json

from support import TINY, poster, retaken


def test_options_win_over_a_study_file_and_lines_are_json(run, tmp_path):
    for number in range(5):
        (folder := tmp_path / "data" / f"p{number}").mkdir(parents=True)
        poster(number).save(folder / "a.png")
        retaken(poster(number)).save(folder / "b.png")
    study = 'dataset = "data"\nschemes = "{scheme}"\nbackbone = "{backbone}"\nbytes = 9'
    (tmp_path / "s.toml").write_text(study.format(**TINY))
    status, out, _ = run("compare", "s.toml", "--bytes", "20,60", "--link", "iridium", "--json")
    rows = [json.loads(line) for line in out]
    assert (status, [(row["bytes"], row["credits"]) for row in rows]) == (0, [(20, 1), (60, 2)])
    for arguments, cause in (
        (["s.toml"], "another report"),
        (["data", "-o", "x", "--scheme", "trea"], "nearest is tree"),
        (["data", "-o", "x", "--snr-db", "3"], "needs a link"),
        (["data", "-o", "x", "--bytes", "0"], "greater than or equal to 1"),
        (["nothing", "-o", "x"], "no data set"),
    ):
        status, _, [error] = run("compare", *arguments)
        assert status and cause in error
    assert not (tmp_path / "x").exists()
