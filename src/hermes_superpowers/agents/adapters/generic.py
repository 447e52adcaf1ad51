"""Any ACP agent that the user adds to the config."""

from hermes_superpowers.agents.adapters.base import Adapter


class GenericAdapter(Adapter):
    """Nothing makes an unknown agent ask, so below full access the config must declare that it does."""

    kind = "acp"
    uses_client_methods = True
