"""Writes skills and other files for tests. Standard library only."""


def create_skill(
    directory, name, body="Do it well.", edits=None, description="Use for tests.", max_lines=None
):
    """Write `directory/name/SKILL.md`, and return its path."""
    fields = {"superpowers-edits": edits, "superpowers-max-lines": max_lines}
    entries = "".join(f"  {key}: {value}\n" for key, value in fields.items() if value)
    metadata = f"metadata:\n{entries}" if entries else ""
    text = f"---\nname: {name}\ndescription: {description}\n{metadata}---\n\n{body}\n"
    return create_file(directory / name / "SKILL.md", text)


def create_file(path, content):
    """Write the text or bytes `content` to `path`, creating its parents, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
