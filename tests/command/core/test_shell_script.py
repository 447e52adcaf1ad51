import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_superpowers.core import processes
from hermes_superpowers.core.shell_script import SHELL, build_fail_fast_script


def run_gate(gate, directory):
    return processes.run_process([SHELL, "-c", build_fail_fast_script(gate)], cwd=directory, timeout=60)


@pytest.mark.parametrize(
    ("gate", "expected_exit_code"),
    [
        ("false\ntrue\n", 1),
        ("false; true", 1),
        ("! true\ntrue", 1),
        ("test -f missing && true\n\n# a comment\ntrue", 1),
        ("(exit 75)\ntrue", 75),
        ("for name in missing /bin; do\n  test -e $name\ndone", 1),
        ("false || true\n! false\ntrue", 0),
        ("test -f missing && exit 75\ntrue", 0),
        ("test -f missing && { echo busy; exit 75; }\ntrue", 0),
        ("true && exit 75\ntrue", 75),
        ("(exit 3)\n# a comment\ntest $? = 3", 0),
        ("false\ntrue\ntest $? = 0", 1),
        ("false; true\ntrue\ntest $? = 0", 1),
        ("(exit 3); test $? = 3; false; true", 1),
        ("! true; true", 1),
        ("false && true; true", 1),
        ("false | tee log\ntrue", 1),
        ("(exit 4) 2>&1 | tail -n 5", 4),
        ("true | tee log\nyes | grep -q y", 0),
        ("(echo a; false) | tee log | grep -q a", 0),
        ("set -o pipefail\nfalse | sort", 1),
        ("if true; then\ntrue", 2),
        ("# only a comment", 0),
    ],
)
def test_gate_exits_with_status_of_first_failed_command(tmp_path, gate, expected_exit_code):
    assert run_gate(gate, tmp_path).returncode == expected_exit_code


PASSING_COMMANDS = [
    "echo a \\\n  b",
    "echo 'a;b'; echo c;",
    "find /dev/null -exec echo {} \\; -print",
    "find /dev/null -exec echo {} \\;",
    "echo a # b; echo c",
    "for ((i = 0; i < 2; i++)); do echo $i; done; echo a",
    "cat <<END; echo b\nEND;\nEND",
    "echo 'a\n\n# b'",
    "cat <<END\n}\n\n# a\nEND",
    "echo a |\n  cat &&\n  echo b",
    "if false\nthen echo a\nelse echo b\nfi",
    "case a in\n  a) echo a;;\nesac",
    "value=$(\n  echo a\n)\necho $value",
    "greet() {\n  echo a\n}\ngreet",
    "echo a # it's a comment \\",
]


def test_checks_do_not_change_multiline_commands(tmp_path):
    @settings(max_examples=60)
    @given(st.lists(st.sampled_from(PASSING_COMMANDS), min_size=1, max_size=4))
    def check(commands):
        gate = "\n".join(commands)
        expected_output = processes.check_output([SHELL, "-c", gate], timeout=60)
        completed = run_gate(f"{gate}\n! true\necho unreachable", tmp_path)
        assert (completed.returncode, completed.stdout) == (1, expected_output)

    check()
