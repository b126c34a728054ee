"""A tox-uv runner that lets all environments share one installation of several gigabytes.

tox recreates an environment directory that was last used under another environment name. This
runner replaces that name with a hash of the project's metadata.
"""

import hashlib
import tomllib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from tox.plugin import impl
from tox.tox_env.api import ToxEnv
from tox.tox_env.info import Info
from tox.tox_env.register import ToxEnvRegister

try:
    from tox_uv._run import UvVenvRunner
except ModuleNotFoundError:
    raise SystemExit("tox needs the tox-uv plugin: pip install -c constraints.txt tox-uv") from None


class SharedStackInfo(Info):
    def compare(
        self, value: Any, section: str, sub_section: str | None = None
    ) -> AbstractContextManager[tuple[bool, Any]]:
        if section == ToxEnv.__name__:
            text = Path(__file__).with_name("pyproject.toml").read_text(encoding="utf-8")
            project = tomllib.loads(text)["project"]
            value = value | {"name": hashlib.sha256(repr(project).encode()).hexdigest()[:12]}
        return super().compare(value, section, sub_section)


class SharedStackRunner(UvVenvRunner):
    @staticmethod
    def id() -> str:
        return "shared-stack"

    @property
    def cache(self) -> Info:
        return SharedStackInfo(self.env_dir)


@impl
def tox_register_tox_env(register: ToxEnvRegister) -> None:
    register.add_run_env(SharedStackRunner)
