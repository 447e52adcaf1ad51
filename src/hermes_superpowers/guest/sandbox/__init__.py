"""The part of the eval lab that runs inside a sandbox. It may import no library but libtmux and psutil."""
