"""Documentation that several modules share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = """
options: {}
attributes:
  check_mode:
    description: Reports what would change, and changes nothing.
    support: full
"""

    DIFF = """
options: {}
attributes:
  diff_mode:
    description: Shows each change.
    support: full
"""

    LIBRARIES = """
options:
  _libraries:
    description: The action plugin sets this to the controller's PyYAML. Do not set it.
    type: str
"""

    CODE = """
options:
  _code:
    description: The action plugin sets this to the code that the node is to run. Do not set it.
    type: str
"""

    SPEC = """
options:
  spec:
    description: What each part is to be like, as JSON. The action plugin makes it from the roles' variables.
    type: str
"""

    ARCHIVE = """
options:
  _archive:
    description: The action plugin sets this to the zipapp. Do not set it.
    type: str
"""

    ROOT = """
options:
  root:
    description: The folder that holds the machine's C(proc), C(sys), C(etc) and C(var), such as a mounted image.
    type: path
    default: /
"""
