"""Builders of scripts for the scripted model."""

from hermes_superpowers.gateway.backends.scripted import Reply, ToolCall


def call_tool(tool, /, **arguments):
    """Return a reply that calls `tool` with `arguments`."""
    return Reply(calls=(ToolCall(tool, arguments),))


def reply_in_order(*replies):
    """Return a script that gives `replies` to requests that offer tools, and then says that it is done."""
    remaining = iter(replies)
    return lambda prompt: next(remaining, Reply("Done.")) if prompt.tools else Reply("A summary.")
