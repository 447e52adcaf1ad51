"""Code that runs under another interpreter, Hermes's or a sandbox's. It must stay on Python 3.11 syntax."""
