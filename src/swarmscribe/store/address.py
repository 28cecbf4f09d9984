"""A server's URL, kept so that its password is never shown."""

import re
from typing import Self
from urllib.parse import quote

import attrs

from .._base.extras import needing
from .._base.redaction import MASK


@attrs.frozen
class Address:
    shown: str
    url: str = attrs.field(repr=False)
    secrets: tuple[str, ...] = attrs.field(repr=False)

    @classmethod
    def parse(cls, url: str, name: str) -> Self:
        with needing("postgres"):
            from psycopg import Error
            from psycopg.conninfo import conninfo_to_dict

        # If a password has an unescaped @ or /, libpq takes part of it for the host or the port,
        # and would show that part in its errors.
        authority, _, rest = url.partition("://")[2].partition("/")
        misread = (
            authority.count("@") > 1
            or bool(re.search(r"\?.*=.*@", authority))
            or "@" in rest.partition("?")[0]
        )
        try:
            parts = {} if misread else {k: str(v) for k, v in conninfo_to_dict(url).items()}
        except (Error, ValueError):
            misread = True  # The error is not passed on, since it quotes the URL.
        if misread or not re.fullmatch(r"[\d,]*", parts.get("port", "")):
            raise ValueError(
                f"{name} is not a valid PostgreSQL URL; write any @, / or % in its password as "
                "%40, %2F or %25"
            )
        user, host, port, database = (
            parts.get(key, "") for key in ("user", "host", "port", "dbname")
        )
        shown = (
            f"postgresql://{user and f'{user}@'}{quote(host, ',:')}{port and f':{port}'}/{database}"
        )
        return cls(
            shown, url, tuple(text for key, text in parts.items() if "password" in key and text)
        )

    def clean(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return text
