"""Rules for interpreters that run inline code or a temporary script. Project scripts are not analysed."""

from ..python.evaluator import evaluate_python
from ..source_paths import UNKNOWN
from . import editors
from .invocation import Invocation, Stream


def evaluate_shell_program(invocation: Invocation) -> None:
    options = invocation.parse_options("-o -O", stop_at_operand=True)
    if invocation.name == "eval":
        invocation.evaluate_shell(" ".join(invocation.args), invocation.cwd, [])
    elif options.has_flag("-c") and options.operands:
        invocation.evaluate_shell(options.operands[0], invocation.cwd, options.operands[1:])
    elif not options.has_flag("-n"):
        operands = ["-", *options.operands] if options.has_flag("-s") else options.operands
        invocation.evaluate_shell(_read_script(invocation, operands), invocation.cwd, operands)


def evaluate_python_program(invocation: Invocation) -> Stream | None:
    for index, word in enumerate(invocation.args):
        if word == "-m":
            return invocation.run_program(invocation.args[index + 1 :])
        if not word.startswith("-"):
            break
    options = invocation.parse_options("-c -W -X", stop_at_operand=True)
    if options.operands[:1] == ["manage.py"]:
        return invocation.run_program(options.operands)
    if options.has_flag("-c"):
        code, argv = options.get_value("-c"), ["-c", *options.operands]
    else:
        code, argv = _read_script(invocation, options.operands), options.operands
    evaluate_python(invocation.changes, code, invocation.cwd, argv, invocation.evaluate_shell)
    return None


def evaluate_in_place_interpreter(invocation: Invocation) -> None:
    """Evaluate `perl -i` and `ruby -i`. Other Perl and Ruby code is not analysed."""
    options = invocation.parse_options("-e -E -I -r", attached_flags="iMmFxC")
    if options.has_flag("-i"):
        editors.record_edits(invocation, options.operands[0 if options.has_flag("-e -E") else 1 :])


def evaluate_executable(invocation: Invocation, program: str) -> None:
    """Evaluate the script at path `program` if the same tool call wrote it."""
    text = invocation.changes.written_files.get(invocation.resolve_path(program), "")
    if text.startswith("#!"):
        interpreter = text[2:256].partition("\n")[0].split()
        if program not in interpreter:
            invocation.run_program([*interpreter, program, *invocation.args])


def _read_script(invocation: Invocation, operands: list[str]) -> str:
    if operands and operands[0] != "-":
        changes, path = invocation.changes, invocation.resolve_path(operands[0])
        if path not in changes.written_files and not changes.paths.is_temporary_script(path):
            return UNKNOWN
    return invocation.read_input(operands)


RULES = {
    "sh bash zsh dash ksh eval": evaluate_shell_program,
    "python py pypy": evaluate_python_program,
    "perl ruby": evaluate_in_place_interpreter,
}
