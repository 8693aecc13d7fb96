"""A store's URI as pyarrow takes it, and as it may be shown: without keys, passwords or tokens."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, unquote, urlencode

# Without these, a URI would name another store. Any other option may be a secret.
PUBLIC_OPTIONS = (
    *("endpoint_override", "scheme", "region"),
    *("blob_storage_authority", "dfs_storage_authority", "enable_tls", "credential_kind"),
)
_HAS_NO_PORT = ("s3", "gs", "gcs")
_USER_IS_A_PLACE = ("abfs", "abfss")  # a container or an account
# The query starts at the last "?" before an option, since a password may hold one too.
_PARTS = re.compile(r"(?s)(.*?)://(?:(.*)\?((?:[\w.-]+=.*)?)|(.*))")
_BEFORE_HOST = re.compile(r"@(?=(?:[\w.-]+|\[[\w:.]+\])(?::\d+)?(?:/|$))")
_PLAIN_HOST = re.compile(r"([^:/]*|\[[\w:.]+\])(:\d+)?")
_URL = re.compile(r"(\w+://)(?:[^\s'\"]*:[^\s'\"]*@)?([^\s'\"?]*)(?:\?[^\s'\"]*)?")


@dataclass(frozen=True, repr=False)
class Uri:
    """`whole` opens the store. `in_commands` is `shown` with the options that are no secret."""

    whole: str
    shown: str
    in_commands: str


def parse_uri(text: str) -> Uri:
    """A secret may be given as it was issued: one of AWS's often holds a "/".

    Raises ValueError, which does not repeat the URI, if it is unclear where the secret ends.
    """
    parts = _PARTS.fullmatch(text)
    assert parts, "it has ://"
    scheme, rest, query = parts[1], parts[2] or parts[4] or "", parts[3] or ""
    credentials, place = _split_credentials(scheme.lower(), rest)
    user, colon, password = credentials.partition(":")
    login = f"{_escaped(user)}{colon}{_escaped(password)}@" if credentials else ""
    named = f"{user}@" if user and scheme.lower() in _USER_IS_A_PLACE else ""
    shown = f"{scheme}://{named}{place.partition('?')[0]}".rstrip("/")
    public = [(k, value) for k, value in parse_qsl(query) if k in PUBLIC_OPTIONS]
    options = urlencode([pair for pair in public if "@" not in pair[1]], safe=":/")
    whole = f"{scheme}://{login}{place}" + f"?{query}" * bool(query)
    return Uri(whole, shown, shown + f"?{options}" * bool(options))


def without_secrets(message: str) -> str:
    """Clients quote the URLs that they tried, and Azure's carry the token."""
    return _URL.sub(r"\1\2", message)


def _split_credentials(scheme: str, rest: str) -> tuple[str, str]:
    """What stands before the host, and the rest."""
    authority = rest.partition("/")[0]
    user, _, host = authority.rpartition("@")
    has_port_at_most = scheme not in _HAS_NO_PORT and _PLAIN_HOST.fullmatch(host)
    if ":" not in user and (":" not in host or has_port_at_most):
        return user, rest[len(authority) - len(host) :]
    ends = [found.start() for found in _BEFORE_HOST.finditer(rest)]
    if len(ends) != 1:
        raise ValueError(
            f"The {scheme}:// URI does not show where its secret ends. Write it as "
            f"{scheme}://KEY:SECRET@HOST/PATH, with %40 for any other @."
        )
    return rest[: ends[0]], rest[ends[0] + 1 :]


def _escaped(text: str) -> str:
    return quote(unquote(text), safe="")
