"""Print pyproject.toml's requirements for one image: `+extra` adds an extra, and a name leaves that package out."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
wanted = list(project["dependencies"])
for argument in sys.argv[1:]:
    if argument.startswith("+"):
        wanted += project["optional-dependencies"][argument[1:]]
print("\n".join(line for line in wanted if re.split(r"[^\w-]", line)[0] not in sys.argv[1:]))
