"""The URLs of git remotes."""

import re
from urllib.parse import unquote

from .patterns import lazy

_HOST = r"(?P<host>\[[^\]/]+\]|[^/:@\[]+)"
_USER = r"(?:[^/:@]*:(?!\d*/).*@|[^/]*@)?"  # People leave '/' and '@' unescaped in passwords.
_URL = lazy(rf"(?i)[a-z][a-z0-9+.-]*://{_USER}{_HOST}(?::\d*)?[/:](?P<path>.*)")
_SCP = lazy(rf"(?![A-Za-z]:[/\\])(?:[^/]*@)?{_HOST}:(?P<path>.*)")
_SSH_HOSTS = {
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}


def normalise_url(url: str) -> str | None:
    """A remote as `https://host/owner/repo.git`, or None if it is a local path."""
    url = re.sub(r"^\w+::", "", url.strip())  # The name of a remote helper.
    if url.lower().startswith("file://"):
        return None
    match = _URL.fullmatch(url) or (None if "://" in url else _SCP.fullmatch(url))
    if match is None:
        return None
    host = match["host"].lower()
    path = unquote(re.split("[?#]", match["path"])[0])
    parts = [part for part in path.split("/") if part]
    if host == "ssh.dev.azure.com" and len(parts) == 4:
        host, parts = "dev.azure.com", [parts[1], parts[2], "_git", parts[3]]
    return f"https://{_SSH_HOSTS.get(host, host)}/{'/'.join(parts).removesuffix('.git')}.git"
