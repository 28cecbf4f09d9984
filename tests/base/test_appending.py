import os
import subprocess
import sys

from swarmscribe._base.disk import append_line, write_at_end

WRITER = """
import sys
from swarmscribe._base.disk import append_line
print(flush=True)
sys.stdin.read()
for number in range(500):
    append_line(sys.argv[1], f"{sys.argv[2]} {number}".encode())
"""


def test_processes_that_append_at_once_lose_no_line(tmp_path):
    log, pipes = tmp_path / "é 日志", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, log, n], **pipes) for n in "abcd"]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:  # All of them are ready by now, and this starts them together.
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 4
    lines = sorted(filter(None, log.read_text().splitlines()))
    assert lines == sorted(f"{name} {number}" for name in "abcd" for number in range(500))


def test_a_write_goes_to_the_end_wherever_the_file_was_read(tmp_path):
    (log := tmp_path / "log").write_bytes(b"one\ntorn")
    with log.open("a+b", buffering=0) as file:
        file.seek(0, os.SEEK_SET)
        append_line(str(log), b"two")
        assert write_at_end(file.fileno(), b"three\n") == 6
    assert log.read_bytes() == b"one\ntorn\ntwo\nthree\n"
