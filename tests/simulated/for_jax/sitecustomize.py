"""JAX looks for a device file before it asks the driver."""

import os.path

_exists = os.path.exists
os.path.exists = lambda path: path == "/dev/nvidiactl" or _exists(path)
