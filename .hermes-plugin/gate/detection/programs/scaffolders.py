"""Rules for programs that generate a project or a component."""

import re

from ..source_paths import UNKNOWN
from . import editors
from .invocation import Invocation

# Maps a command prefix to the index of the operand that names the output directory, or to None.
SCAFFOLDERS: dict[str, int | None] = {
    **dict.fromkeys(("npm create", "npm init", "yarn create", "pnpm create", "bun create"), 1),
    **dict.fromkeys(("degit", "composer create-project", "django-admin startproject"), 1),
    **dict.fromkeys(("cargo new", "cargo init", "uv init", "poetry new", "hatch new", "deno init"), 0),
    **dict.fromkeys(("rails new", "ng new", "nest new", "vue create", "sv create", "nuxi init"), 0),
    **dict.fromkeys(("mix new", "mix phx.new", "flutter create", "dart create", "laravel new"), 0),
    **dict.fromkeys(("express-generator", "bundle gem", "stack new"), 0),
    **dict.fromkeys(
        ("django-admin startapp", "manage.py startapp", "django startproject", "django startapp")
    ),
    **dict.fromkeys(("rails generate", "rails g", "ng generate", "ng g", "nest generate", "nest g")),
    **dict.fromkeys(("dotnet new", "gradle init", "mvn archetype:generate", "bun init", "zig init")),
    **dict.fromkeys(("cookiecutter", "shadcn add", "shadcn init")),
}
CREATE_PACKAGE = re.compile(r"create-(?:[\w-]+-app|vite|vue|astro|svelte|remix|react-router|expo|nuxt|hono)")
VALUE_FLAGS = (
    "--template -t --name -n --python -p --edition --vcs -o --output --output-dir --import-alias -d -w"
)
DRY_RUN_FLAGS = "-h --help --dry-run --pretend --list --bare"


def evaluate_scaffolder(invocation: Invocation) -> None:
    editors.evaluate_formatter(invocation)
    command_prefix = " ".join([invocation.name, *invocation.args[:1]])
    if command_prefix not in SCAFFOLDERS:
        command_prefix = invocation.name
    if command_prefix not in SCAFFOLDERS and not CREATE_PACKAGE.fullmatch(command_prefix):
        return
    invocation.args = [word for word in invocation.args[command_prefix.count(" ") :] if word != "--"]
    options = invocation.parse_options(VALUE_FLAGS)
    operands, position = options.operands, SCAFFOLDERS.get(command_prefix, 0)
    is_manifest_only = command_prefix == "npm init" and not operands
    if (
        is_manifest_only
        or options.has_flag(DRY_RUN_FLAGS)
        or operands[:1] in (["list"], ["search"], ["gitignore"])
    ):
        return
    directory = operands[position] if position is not None and position < len(operands) else "."
    directory = options.get_value("-o --output --output-dir", directory)
    if not directory.startswith(UNKNOWN):
        invocation.changes.record_directory_write(
            f"the files that `{command_prefix}` generates", invocation.resolve_path(directory)
        )
