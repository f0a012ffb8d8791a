"""Follows each how-to page from top to bottom. Steps that start a server are left to the server's tests."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from snapspot.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"([^\n]*)\n\n```(\w+)\n(.*?)(?=```)", re.DOTALL)


def run(line):
    line, _, redirected = line.partition(" > ")
    program, *arguments = shlex.split(line)
    if program == "rm":
        Path(*arguments).unlink()
    elif program == "mv":
        Path(arguments[0]).rename(arguments[1])
    else:
        assert program == "snapspot"
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        has_unfiled_sheet = "box-1.pdf" in arguments
        assert done.exit_code == int(has_unfiled_sheet), (line, done.stderr)
        if redirected:
            Path(redirected).write_bytes(done.stdout_bytes)


@pytest.mark.parametrize("page", ["book", "products", "archive"])
def test_a_page_runs_as_written(page, tmp_path, monkeypatch, capsys):
    text, outputs = (DOCS / f"howto-{page}.md").read_text(encoding="utf-8"), 0
    monkeypatch.chdir(tmp_path)
    for lead_in, language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, {})
        elif language == "csv":
            Path(re.findall(r"`(\S+\.csv)`", lead_in)[-1]).write_text(code, encoding="utf-8")
        elif language == "text":
            assert capsys.readouterr().out == code
            outputs += 1
        elif "snapspot serve" not in code:
            for line in code.splitlines():
                run(line)
    assert outputs == 1
    for made in re.findall(r"`(checked/[^`]*)`", text):
        assert Path(made).exists()
