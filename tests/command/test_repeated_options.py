import typer
from typer.testing import CliRunner

from hermes_superpowers.cli import app


def list_single_valued_options(command, words=()):
    for parameter in command.params:
        if parameter.param_type_name == "option" and not (parameter.multiple or parameter.is_flag):
            yield [*words, parameter.opts[0], "1", parameter.opts[-1], "2"]
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from list_single_valued_options(subcommand, (*words, name))


def test_every_single_valued_option_rejects_a_second_value(capsys):
    command = typer.main.get_command(app)
    cases = list(list_single_valued_options(command))
    assert {"eval", "agents", "connect", "pipeline", "spend"} <= {arguments[0] for arguments in cases}
    for arguments in cases:
        try:
            command.main(arguments)
        except SystemExit as error:
            assert error.code == 2
        assert "takes one value, but was given 2 times" in capsys.readouterr().err, arguments


def test_flags_and_multi_valued_options_may_repeat():
    result = CliRunner().invoke(app, "eval list --tag language --tag compaction --json --json")
    assert (result.exit_code, result.stdout.count('"name"')) == (0, 2)
