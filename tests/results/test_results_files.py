import os

from tabdoor_ray.results import files


def test_the_draft_of_a_killed_process_is_not_written_on(tmp_path):
    (tmp_path / f".{files.SWEEP}.{os.getpid()}.part").write_text('{"tabdoor_')
    files.replace(tmp_path / files.SWEEP, b"{}")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]
