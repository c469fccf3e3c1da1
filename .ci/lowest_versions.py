"""Print each lower bound in pyproject.toml as a pin, such as `numpy==2`."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["cluster"] + extras["dashboard"]:
    if bound := re.match(r"([\w.-]+).*>=([\d.]+)", requirement):
        print(f"{bound[1]}=={bound[2]}")
    elif requirement in project["dependencies"]:
        raise SystemExit(f"{requirement} needs a lower bound")
