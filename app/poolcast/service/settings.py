"""The service's settings, from flags and then the environment."""

import os
import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.serving import Serving

PREFIX = "POOLCAST_"
_KEYS = "POOLCAST_API_KEYS"
_MEANT_AS_KEYS = re.compile(r"POOLCAST_(API|AUTH)?_?(KEY|TOKEN)S?", re.IGNORECASE)
# Kubernetes and Docker describe every service whose name starts with poolcast in such variables.
_SERVICE_LINK = re.compile(r"POOLCAST(_\w+)?_(SERVICE_HOST|SERVICE_PORT\w*|PORT\w*)")
_LINK_ADDRESS = re.compile(r"(tcp|udp|sctp)://")


class Settings(BaseSettings, Serving):
    # Compose writes a variable that it was not given as a blank one.
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, strict=False)

    api_keys: SecretStr | None = None
    """Keys, separated by commas, one of which every request under /v1 must carry. It has no flag,
    which would show them to every local user."""

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, port: Any) -> Any:
        is_link = isinstance(port, str) and _LINK_ADDRESS.match(port)
        return Serving.model_fields["port"].default if is_link else port

    @classmethod
    def load(cls, flags: Mapping[str, Any] = {}) -> Self:
        try:
            settings = cls(**flags)
        except ValidationError as error:
            raise cls.refusal(error) from None
        if not settings.keys:
            _require_no_attempt_at_keys()
        return settings

    @property
    def keys(self) -> list[str]:
        written = self.api_keys.get_secret_value() if self.api_keys else ""
        return [key.strip() for key in written.split(",") if key.strip()]

    @classmethod
    def unknown_variables(cls) -> list[str]:
        known = {PREFIX + name.upper() for name in cls.model_fields}
        ours = [name for name in map(str.upper, os.environ) if name.startswith(PREFIX)]
        return [name for name in ours if name not in known and not _SERVICE_LINK.fullmatch(name)]


def _require_no_attempt_at_keys() -> None:
    """Whoever tried to set keys must not get an open server."""
    for name in filter(_MEANT_AS_KEYS.fullmatch, os.environ):
        if name.upper() == _KEYS:
            found = "it holds no key, which would leave the service open"
            fix = "Put keys in it, or unset it to serve without keys"
        else:
            found = "it is not a setting, so the service would be open"
            fix = f"Name it {_KEYS}, or unset it to serve without keys"
        raise PoolcastError.of(Code.INVALID_OPTION, name, found, fix)
