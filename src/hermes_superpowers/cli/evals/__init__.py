"""The `superpowers eval` commands."""

from hermes_superpowers.cli.evals import authoring, results, run
from hermes_superpowers.cli.output import create_group

app = create_group("Measure whether a skill or a plugin helps, on the real Hermes.")
for module in (run, authoring, results):
    app.add_typer(module.app)
