import os
import pty
import re
import shlex
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from lenbeam.cli import lenbeam as group
from tests.support.mock_catalogue import STUDENT


def help_of(*words):
    result = CliRunner().invoke(group, [*words, "--help"], prog_name="lenbeam")
    assert result.exit_code == 0, result.exception
    return result.output


def test_the_commands_are_in_order_of_use():
    listed = re.findall(r"^  ([a-z][a-z-]+)  ", help_of(), re.MULTILINE)
    assert listed[0] == "translate"
    assert listed[-1] == "average"
    assert sorted(listed) == sorted(group.commands)


@pytest.mark.parametrize("name", group.commands)
def test_each_option_is_listed_once(name, monkeypatch):
    # click remembers it, and without -h if another test has run the command outside the group.
    monkeypatch.setattr(group.commands[name], "_help_option", None, raising=False)
    starts = re.findall(r"^  (-[\w-]+)", help_of(name).split("Examples:")[0], re.MULTILINE)
    options = [each for each in group.commands[name].params if isinstance(each, click.Option)]
    shown = [min(option.opts, key=lambda flag: flag.startswith("--")) for option in options]
    assert sorted(starts) == sorted([*shown, "-h"])


@pytest.mark.parametrize("name", group.commands)
def test_no_help_is_blank_or_cut_off(name):
    options = [each for each in group.commands[name].params if isinstance(each, click.Option)]
    assert [option.name for option in options if not option.help] == []
    assert not re.search(r"[a-z]\.\.\.$", help_of(name), re.MULTILINE)


def test_the_common_options_come_first():
    assert re.search(r"^(\w.*):\n  --to, --target", help_of("translate"), re.MULTILINE)[1] == (
        "Common options"
    )


@pytest.mark.parametrize("command", [each for each in group.commands.values() if each.epilog])
def test_the_examples_use_options_that_exist(command):
    examples = re.findall(rf"lenbeam {command.name}(.*)", command.epilog)
    assert examples
    for example in examples:
        command.make_context(command.name, shlex.split(example))


def test_a_file_needs_no_flag_and_the_languages_have_two_names(lenbeam, tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("The house is small.\n")
    wanted = lenbeam("translate", "--model", STUDENT, "--from", "xx", "--to", "en", "-i", path)
    found = lenbeam("translate", path, "--model", STUDENT, "--source", "xx", "--target", "en")
    assert found.returncode == 0
    assert found.stdout == wanted.stdout != b""
    assert "waiting" not in found.stderr


def test_two_inputs_are_refused(lenbeam):
    done = lenbeam("translate", "a.txt", "-i", "b.txt", "--model", STUDENT)
    assert done.returncode == 2
    assert "not both a.txt and -i b.txt" in done.stderr


def test_a_sentence_in_place_of_a_file_is_shown_the_way(lenbeam):
    done = lenbeam("translate", "The house is small.", "--model", STUDENT)
    assert done.returncode == 2
    assert "there is no file 'The house is small.'" in done.stderr
    assert "echo TEXT | lenbeam translate" in done.stderr


def test_on_a_terminal_it_says_that_it_is_waiting():
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "lenbeam", "translate", "--model", STUDENT]
    with subprocess.Popen(command, stdin=terminal, stderr=subprocess.PIPE, text=True) as process:
        message = process.stderr.readline()
        os.write(keyboard, b"\x04")
    os.close(keyboard)
    os.close(terminal)
    assert "waiting for text" in message
    assert process.returncode == 0
